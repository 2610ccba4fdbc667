"""How much sooner a replay ends with `--jobs N` than with `--jobs 1`. Linux only.

    python -m benchmarks.cores ubuntu-irc/train

Each time is the whole command's, the best of some runs taken in turn. The outputs must not differ.
"""

import argparse
import hashlib
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryFile

EXAMPLE = Path(__file__).parents[1] / "examples" / "pottery.log"


def replay(paths: list[Path], jobs: int, output: str) -> tuple[float, bytes]:
    """Return the command's seconds, and a hash of what it printed."""
    command = [sys.executable, "-m", "unbraid", "replay", f"--jobs={jobs}", f"--output={output}"]
    with TemporaryFile() as printed:
        started = time.perf_counter()
        subprocess.run([*command, *paths], stdout=printed, check=True)
        seconds = time.perf_counter() - started
        printed.seek(0)
        return seconds, hashlib.file_digest(printed, "sha256").digest()


def main() -> None:
    cores = len(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", type=Path, nargs="+")
    parser.add_argument("--jobs", type=int, nargs="+", default=[max(cores, 2)])
    parser.add_argument("--output", default="text")
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()

    replay([EXAMPLE], 1, arguments.output)  # the first run compiles
    times: dict[int, list[float]] = {jobs: [] for jobs in [1, *arguments.jobs]}
    digests = set()
    for _ in range(arguments.runs):
        for jobs, taken in times.items():
            seconds, digest = replay(arguments.paths, jobs, arguments.output)
            taken.append(seconds)
            digests.add(digest)
    if len(digests) > 1:
        sys.exit("the outputs differ")
    print(f"{cores} core(s)")
    for jobs, taken in times.items():
        ratio = min(times[1]) / min(taken)
        print(f"--jobs {jobs}: {min(taken):.1f} s, {ratio:.2f} times the rate of --jobs 1")


if __name__ == "__main__":
    main()
