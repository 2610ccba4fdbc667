"""Replay's rate, memory, start-up and latency on one core. Linux only.

    python benchmarks/speed.py ubuntu-irc/train

Rates differ from machine to machine, so the figure to compare is the ratio to a yardstick timed
in the same run: a plain Python loop that counts the words which each message shares with each
of the 50 before it.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory

from unbraid.formats.finding import find_logs

EXAMPLE = Path(__file__).parents[1] / "examples" / "pottery.log"
SAMPLE = 20_000


def chat(folder: Path) -> Iterator[dict[str, object]]:
    """Yield the folder's logs without end, with new channel names on each pass."""
    for lap in count():
        for log in find_logs([folder]):
            for each in log.read():
                names = {"channel": f"{each.channel}/{lap}", "id": each.id, "speaker": each.speaker}
                yield names | {"text": each.text, "time": each.time.timestamp(), "kind": each.kind}


def as_irssi(message: dict[str, object]) -> str:
    said = "-!- {speaker} {text}" if message["kind"] == "system" else "< {speaker}> {text}"
    return f"{time.strftime('%H:%M', time.gmtime(message['time']))} {said.format(**message)}"


def yardstick(texts: list[str]) -> float:
    started = time.process_time()
    for end, text in enumerate(texts):
        ours = set(text.lower().split())
        before = texts[max(end - 50, 0) : end]
        max((len(ours & set(theirs.lower().split())) for theirs in before), default=0)
    return len(texts) / (time.process_time() - started)


def replay(log: Path, model: str) -> tuple[float, float]:
    """Return the whole command's seconds, and its peak memory in MB."""
    command = [sys.executable, "-m", "unbraid", "replay", "--jobs", "1", "--model", model, log]
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit("replay failed")
    return time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e6


def latencies(messages: list[dict[str, object]], model: str) -> list[float]:
    """Return the milliseconds that the library takes to add each message."""
    from unbraid import Disentangler  # late, or its memory would count in each child's peak

    disentangler, taken = Disentangler(model), []
    for message in messages:
        started = time.perf_counter()
        disentangler.add(message)
        taken.append(1000 * (time.perf_counter() - started))
    return taken


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--messages", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--irssi", action="store_true", help="one line log, in place of JSON Lines")
    parser.add_argument("--model", default="default")
    arguments = parser.parse_args()
    model = arguments.model
    write = as_irssi if arguments.irssi else json.dumps
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # children inherit it

    replay(EXAMPLE, model)  # the first run compiles
    print(f"short replay: {median(replay(EXAMPLE, model)[0] for _ in range(5)):.2f} s")
    sample = list(islice(chat(arguments.folder), SAMPLE))
    texts = [str(message["text"]) for message in sample]
    for size in arguments.messages:
        with TemporaryDirectory() as folder:
            log = Path(folder, "chat.log")
            with log.open("w") as file:
                file.writelines(write(m) + "\n" for m in islice(chat(arguments.folder), size))
            before = yardstick(texts)
            seconds, memory = replay(log, model)
            after = yardstick(texts)
        rate, baseline = size / seconds, (before + after) / 2
        print(
            f"{size:,} messages: {rate:,.0f} a second, {rate / baseline:.2f} of the yardstick's "
            f"{baseline:,.0f}; {memory:.0f} MB"
        )
    percentiles = quantiles(latencies(sample, model), n=100)
    print(f"provisional link: median {percentiles[49]:.2f} ms, 99th {percentiles[98]:.2f} ms")


if __name__ == "__main__":
    main()
