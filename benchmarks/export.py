"""The time and peak memory of commands that read a whole database. Linux only.

    python benchmarks/export.py chat.db
    python benchmarks/export.py chat.db 'archive --channel help --out site'

With no commands it runs each kind of export. The output is counted and thrown away.
"""

import argparse
import os
import shlex
import subprocess
import sys
import time

EXPORTS = [
    *(f"export --output {output}" for output in ("jsonl", "csv", "parquet")),
    *(f"export --threads --output {output}" for output in ("jsonl", "markdown", "csv", "parquet")),
    "export --anonymise",
    "export --threads --anonymise",
]


def measure(command: str, database: str) -> str:
    arguments = [sys.executable, "-m", "unbraid", *shlex.split(command), "--db", database]
    started, size = time.perf_counter(), 0
    with subprocess.Popen(arguments, stdout=subprocess.PIPE) as process:
        while chunk := process.stdout.read(1 << 20):
            size += len(chunk)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{command} failed")
    seconds, cpu = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
    memory = usage.ru_maxrss * 1024 / 1e6
    return f"| `{command}` | {seconds:.1f} | {cpu:.1f} | {memory:.0f} | {size / 1e6:.1f} |"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("database", help="An SQLite file or a URL.")
    parser.add_argument("commands", nargs="*", default=EXPORTS, help="Each without --db.")
    arguments = parser.parse_args()
    print("| Command | Seconds | CPU seconds | Peak MB | Output MB |\n|---|---|---|---|---|")
    for command in arguments.commands:
        print(measure(command, arguments.database), flush=True)


if __name__ == "__main__":
    main()
