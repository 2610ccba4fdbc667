"""What `/metrics` tells Prometheus. No label holds chat, or a channel's name."""

from collections import OrderedDict
from collections.abc import Iterable
from time import monotonic, time

from prometheus_client import Counter, Gauge, Histogram

from unbraid.core.message import ChannelKey, Message

MESSAGES = Counter("unbraid_messages", "Messages given their first link.", ["origin"])
LAG = Gauge("unbraid_lag_seconds", "The last message's age when it was first linked.", ["origin"])
LATENCY = Histogram("unbraid_latency_seconds", "From receipt to the commit of the first link.")
QUEUE = Gauge(
    "unbraid_queue_depth", "Messages waiting to be stored, linked or reviewed.", ["queue"]
)
REJECTS = Counter("unbraid_rejects", "Payloads that were no message.", ["origin"])
FALLBACKS = Counter("unbraid_fallbacks", "Questions that a slow scorer did not answer.")
CONNECTED = Gauge("unbraid_connector_up", "Whether it is connected.", ["origin"])
DISCONNECTS = Counter("unbraid_disconnects", "Connections that failed or were lost.", ["origin"])

#: Repeats, and messages that another daemon decides, are never linked here.
_TIMED = 10_000
_received: OrderedDict[tuple[ChannelKey, str], float] = OrderedDict()


def note_received(messages: Iterable[Message]) -> None:
    now = monotonic()
    for message in messages:
        _received.setdefault((message.key, message.id), now)
        if len(_received) > _TIMED:
            _received.popitem(last=False)


def note_linked(messages: Iterable[Message]) -> None:
    now, by_origin = monotonic(), dict[str, list[Message]]()
    for message in messages:
        by_origin.setdefault(message.origin, []).append(message)
        if received := _received.pop((message.key, message.id), None):
            LATENCY.observe(now - received)
    for origin, linked in by_origin.items():
        MESSAGES.labels(origin).inc(len(linked))
        LAG.labels(origin).set(max(time() - linked[-1].time.timestamp(), 0))
