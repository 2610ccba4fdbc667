"""One daemon's memory and rate, with many live channels on SQLite. Linux only.

    python -m benchmarks.channels ubuntu-irc/train

Messages are posted over HTTP, to each channel in turn. Other flags, such as `--model previous`,
go to `unbraid run`.
"""

import argparse
import json
import os
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import Request, urlopen

from benchmarks.daemon import UNDECIDED
from tests.chat import payload
from tests.servers.daemon import Daemon
from tests.servers.process import eventually, free_port, is_open
from unbraid.formats.finding import find_logs
from unbraid.storage.store import Store
from unbraid.web.api import MAX_POSTED


def chat(folder: Path, messages: int, channels: int) -> Iterator[dict[str, object]]:
    """Yield messages for each channel in turn. Each channel starts at its own place in the logs."""
    lines = [payload(line) for log in find_logs([folder]) for line in log.read()]
    for number in range(messages):
        turn, channel = divmod(number, channels)
        line = lines[(channel * len(lines) // channels + turn) % len(lines)]
        yield line | {"channel": f"#{channel}", "id": turn}


def post(port: int, messages: Iterator[dict[str, object]]) -> None:
    url, headers = f"http://127.0.0.1:{port}/api/v1/messages", {"Content-Type": "application/json"}
    while batch := list(islice(messages, MAX_POSTED)):
        urlopen(Request(url, json.dumps(batch).encode(), headers)).close()


def megabytes(pid: int, field: str) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) * 1024 / 1e6


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def measure(pid: int, port: int, store: Store, messages: Iterator[dict], count: int) -> None:
    post(port, islice(messages, 1))  # the first one reads the corpus, and may compile the model
    eventually(lambda: not store.database.read(UNDECIDED))
    print(f"at the start: {megabytes(pid, 'VmRSS'):,.0f} MB")
    sent, started, cpu_before = 1, time.perf_counter(), cpu_seconds(pid)
    for tenth in range(1, 11):
        post(port, islice(messages, count * tenth // 10 - sent))
        sent = count * tenth // 10
        memory, seconds = megabytes(pid, "VmRSS"), time.perf_counter() - started
        print(f"{sent:>11,} messages: {memory:,.0f} MB, after {seconds:,.0f} s", flush=True)
    eventually(lambda: not store.database.read(UNDECIDED))
    seconds, cpu = time.perf_counter() - started, cpu_seconds(pid) - cpu_before
    print(f"peak: {megabytes(pid, 'VmHWM'):,.0f} MB")
    print(f"rate: {count / seconds:,.0f} a second; {1e6 * cpu / count:,.0f} µs of CPU a message")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--messages", type=int, default=1_000_000)
    parser.add_argument("--channels", type=int, default=5_000)
    arguments, flags = parser.parse_known_args()
    messages, port = chat(arguments.folder, arguments.messages, arguments.channels), free_port()
    with TemporaryDirectory() as folder, Store(url := f"{folder}/chat.db") as store:
        daemon = Daemon(folder, ["--db", url, *flags], {}, {"http": {"port": port}})
        try:
            daemon.logged("started")
            eventually(lambda: is_open(port))
            measure(daemon.process.pid, port, store, messages, arguments.messages)
        finally:
            daemon.stop()


if __name__ == "__main__":
    main()
