"""Times `unbraid replay` from start to exit on one core, and the baseline on the same core."""

import json
import os
import subprocess
import sys
import time
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from benchmarks.speed.usage import megabytes
from tests.faults.chat import as_json
from unbraid import Message

#: The baseline reads so many of the log's first texts before the replay, and of its last after.
_SAMPLE = 40_000


class Result(NamedTuple):
    baseline: float
    rate: float
    cpu_seconds: float
    megabytes: float


def yardstick(texts: list[str]) -> float:
    """Return the rate of a plain loop that counts the words shared with each of the last 50."""
    started = time.process_time()
    for end, text in enumerate(texts):
        ours = set(text.lower().split())
        before = texts[max(end - 50, 0) : end]
        max((len(ours & set(theirs.lower().split())) for theirs in before), default=0)
    return len(texts) / (time.process_time() - started)


def run(log: Path, model: str) -> tuple[float, float, float]:
    """Return the command's seconds, its CPU seconds, and its peak memory in MB."""
    command = [sys.executable, "-m", "unbraid", "replay", "--jobs", "1", "--model", model, log]
    started, peak = time.perf_counter(), 0.0
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        peak = max(peak, megabytes(process.pid, "VmHWM"))  # ru_maxrss would count our own memory.
        time.sleep(0.02)
    _, status, usage = ended
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit("replay failed")
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, peak


def measure(chat: list[Message], folder: Path, model: str) -> Result:
    """The log has one channel after another, as a folder of logs does."""
    chat, log = sorted(chat, key=attrgetter("channel")), folder / "chat.jsonl"
    log.write_bytes(b"".join(as_json(message) + b"\n" for message in chat))
    texts = [json.loads(line)["text"] for line in log.read_bytes().splitlines()]
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})  # The child inherits it.
    try:
        before = yardstick(texts[:_SAMPLE])
        seconds, cpu_seconds, peak = run(log, model)
        after = yardstick(texts[-_SAMPLE:])
        return Result((before + after) / 2, len(chat) / seconds, cpu_seconds, peak)
    finally:
        os.sched_setaffinity(0, cores)
