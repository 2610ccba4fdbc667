"""The Prometheus metrics of `/metrics`. No label holds chat or a channel's name."""

from collections import OrderedDict
from collections.abc import Iterable
from operator import attrgetter
from time import monotonic, time

import structlog
from prometheus_client import Counter, Gauge, Histogram

from unbraid.core.message import Message
from unbraid.runtime.scheduler import TOO_SLOW

MESSAGES = Counter("unbraid_messages", "Messages given their first link.", ["origin"])
LAG = Gauge("unbraid_lag_seconds", "The last message's age when it was first linked.", ["origin"])
LATENCY = Histogram("unbraid_latency_seconds", "From receipt to the commit of the first link.")
QUEUE = Gauge(
    "unbraid_queue_depth", "Messages waiting to be stored, linked or reviewed.", ["queue"]
)
BACKLOG = Gauge("unbraid_backlog_channels", "Channels whose threads lag behind their links.")
REJECTS = Counter("unbraid_rejects", "Payloads that were not valid messages.", ["origin"])
FALLBACKS = Counter("unbraid_fallbacks", "Requests that a slow scorer did not answer.")
CONNECTED = Gauge("unbraid_connector_up", "Whether the connector is connected.", ["origin"])
DISCONNECTS = Counter("unbraid_disconnects", "Connections that failed or were lost.", ["origin"])

#: The most timers kept. Those of repeats, and of messages that another daemon links, never stop.
_MAX_TIMERS = 10_000
_name = attrgetter("origin", "channel", "id")


class LatencyTimer:
    """Times each message from its receipt to its first link."""

    def __init__(self) -> None:
        self._started: OrderedDict[tuple[str, str, str], float] = OrderedDict()

    def start(self, messages: Iterable[Message]) -> None:
        now = monotonic()
        for message in messages:
            self._started.setdefault(_name(message), now)
        while len(self._started) > _MAX_TIMERS:
            self._started.popitem(last=False)

    def stop(self, messages: Iterable[Message]) -> None:
        now = monotonic()
        for message in messages:
            if started := self._started.pop(_name(message), None):
                LATENCY.observe(now - started)


class FallbackReport:
    """Counts the requests that a slow scorer did not answer, and logs them once a minute."""

    def __init__(self) -> None:
        self._requests = self._missed = 0
        self._reason, self._next_log = "", 0.0

    def count(self, failure: str | None) -> None:
        self._requests += 1
        if failure is not None:
            FALLBACKS.inc()
            self._missed += 1
            self._reason = self._reason if failure == TOO_SLOW and self._reason else failure

    def log(self, at_once: bool = False) -> None:
        if self._missed and (at_once or monotonic() >= self._next_log):
            counts = {"questions": self._missed, "of": self._requests}
            structlog.get_logger().warning("fell back", **counts, reason=self._reason)
            self._requests = self._missed = 0
            self._reason, self._next_log = "", monotonic() + 60


def count_linked(messages: Iterable[Message]) -> None:
    by_origin: dict[str, list[Message]] = {}
    for message in messages:
        by_origin.setdefault(message.origin, []).append(message)
    for origin, linked in by_origin.items():
        MESSAGES.labels(origin).inc(len(linked))
        LAG.labels(origin).set(max(time() - linked[-1].time.timestamp(), 0))
