"""Follows one daemon's memory while messages are posted to many channels, ten to each in turn."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.request import Request, urlopen

from msgspec import json

from benchmarks.speed.servers import Servers
from benchmarks.speed.usage import megabytes
from tests.faults.chat import make_chat
from tests.servers.process import eventually, is_open
from unbraid import Message
from unbraid.web.api import MAX_POSTED

#: Each channel starts at its own place among this many lines of the logs.
_LINES = 200_000
_BURST = 10


class Reading(NamedTuple):
    sent: int
    megabytes: float
    #: This leaves out the libraries' code, which the system drops and reads again as it likes.
    own_megabytes: float
    peak: float
    seconds: float
    #: The daemon's CPU seconds for each message since the reading before.
    cpu_per_message: float


def measure(servers: Servers, logs: Path, count: int, channels: int) -> Iterator[Reading]:
    """Yield a reading after the first message, and after each tenth of them.

    A busy daemon puts off its threads and questions. It gets time for them after the first tenth,
    so that the readings include the memory which that work takes.
    """
    spread = min(_LINES, count)
    lines = make_chat(spread + count // channels + _BURST, 1, logs)
    # Each line is encoded once, without its opening brace, so that posting costs little.
    fields = "speaker", "text", "time", "kind"
    tails = [json.encode({name: getattr(line, name) for name in fields})[1:] for line in lines]

    def place(number: int) -> tuple[int, int]:
        """Return a message's position in its channel, and that channel."""
        lap, channel = divmod(number // _BURST, channels)
        return lap * _BURST + number % _BURST, channel

    def payload(number: int) -> bytes:
        turn, channel = place(number)
        tail = tails[channel * spread // channels + turn]
        return b'{"channel":"#%d","id":"%d",%s' % (channel, turn, tail)

    with servers.deploy("sqlite") as deployment:
        pid, url = deployment.daemons[0].process.pid, f"http://127.0.0.1:{deployment.port}"
        eventually(lambda: is_open(deployment.port))
        sent, started, cpu = 0, time.perf_counter(), deployment.cpu_seconds()
        for end in (1, *(count * tenth // 10 for tenth in range(1, 11))):
            for start in range(sent, end, MAX_POSTED):
                body = b"[%s]" % b",".join(map(payload, range(start, min(start + MAX_POSTED, end))))
                headers = {"Content-Type": "application/json"}
                urlopen(Request(f"{url}/api/v1/messages", body, headers)).close()
            turn, channel = place(end - 1)
            last = Message(f"#{channel}", str(turn), "", "", lines[0].time, origin="http")
            deployment.wait_for_links([last])
            if sent == 1:
                deployment.wait_until_current()
            cpu_before, cpu = cpu, deployment.cpu_seconds()
            each = (cpu - cpu_before) / max(end - sent, 1) if sent else 0.0
            sent, seconds = end, time.perf_counter() - started
            now, own, peak = (megabytes(pid, field) for field in ("VmRSS", "RssAnon", "VmHWM"))
            yield Reading(sent, now, own, peak, seconds, each)
