"""The inbox queues what connectors deliver, and stores it in batches."""

import asyncio
from collections import Counter, deque
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

import structlog
from msgspec import structs

from unbraid.core.delivery import Delivery, Gap
from unbraid.core.message import ChannelKey, Message
from unbraid.daemon import metrics
from unbraid.daemon.own_thread import OwnThread
from unbraid.daemon.retrying import retry_storage
from unbraid.runtime.times import check_batch
from unbraid.storage.intake import receive
from unbraid.storage.store import Store

#: How many messages are queued for connectors that cannot pause. Any more are recorded as a gap.
CAPACITY = 100_000
#: The other connectors pause while this many stored messages have no link yet.
MAX_UNLINKED = 5_000
_BATCH = 1000
#: A commit of fewer than _FEW messages first waits this many seconds at most for the last one's
#: links. Otherwise a stream of tiny commits would take the processor from the decider.
_FEW, _MAX_DELAY = 20, 0.02

log = structlog.get_logger()


class Inbox:
    """Each transaction stores whatever arrived during the previous one."""

    def __init__(self, store: Store, capacity: int = CAPACITY) -> None:
        #: The decider waits for this event, which is set after each commit.
        self.stored = asyncio.Event()
        #: The channels whose stored text has changed. The decider removes each as it evicts it.
        self.edited: set[ChannelKey] = set()
        self._store = store
        self._capacity = capacity
        self._thread = OwnThread()
        # Each delivery waits here for its commit, with the Future that `put` awaits, if any.
        self._queue: deque[tuple[Delivery, asyncio.Future[None] | None]] = deque()
        self._queued: Counter[ChannelKey] = Counter()
        self._gaps: dict[tuple[ChannelKey, str], Gap] = {}
        self._latency = metrics.LatencyTimer()
        self._unlinked = self._unstored = 0
        self._arrived, self._empty = asyncio.Event(), asyncio.Event()
        self._has_room, self._linked = asyncio.Event(), asyncio.Event()
        self._linked.set()
        self._empty.set()
        self._has_room.set()
        metrics.QUEUE.labels("unstored").set_function(lambda: self._unstored)
        metrics.QUEUE.labels("unlinked").set_function(lambda: self._unlinked)

    @property
    def would_lose(self) -> int:
        """How many queued messages would be lost if the daemon stopped now."""
        return sum(committed is None for _, committed in self._queue)

    def has_queued(self, key: ChannelKey) -> bool:
        return key in self._queued

    async def put(self, *deliveries: Delivery) -> None:
        futures = [asyncio.get_running_loop().create_future() for _ in deliveries]
        for delivery, future in zip(deliveries, futures, strict=True):
            self._enqueue(delivery, future)
        await asyncio.gather(*futures)
        await self._has_room.wait()

    def offer(self, message: Message) -> None:
        if len(self._queue) < self._capacity:
            self._enqueue(Delivery(message.origin, messages=[message]), None)
        else:
            self.note_gap(Gap(message.key, message.time, message.time, "the buffer was full"))

    def note_gap(self, gap: Gap) -> None:
        """Queue a gap. Queued gaps of one channel and reason are merged, to bound memory."""
        earlier = self._gaps.get((gap.key, gap.reason))
        if earlier is None and gap.start:
            log.warning("messages may be missing", **gap.key._asdict(), reason=gap.reason)
        self._gaps[gap.key, gap.reason] = replace(earlier, end=gap.end) if earlier else gap
        self._wake()

    def decided(self, linked: list[Message], more: bool) -> None:
        """Record the messages that a round linked. `more` says whether others are still waiting."""
        self._linked.set()
        self._latency.stop(linked)
        metrics.count_linked(linked)
        self._set_unlinked(max(self._unlinked - len(linked), 0) if more else 0)

    async def run(self) -> None:
        while True:
            await self._arrived.wait()
            if self._unstored < _FEW:
                with suppress(TimeoutError):
                    async with asyncio.timeout(_MAX_DELAY):
                        await self._linked.wait()
            await self._commit()
            self._linked.clear()
            self.stored.set()
            if not self._queue and not self._gaps:
                self._arrived.clear()
                self._empty.set()

    async def drained(self) -> None:
        await self._empty.wait()

    def _enqueue(self, delivery: Delivery, committed: asyncio.Future[None] | None) -> None:
        delivery.messages = _as_stored(delivery)
        self._queued.update(message.key for message in delivery.messages)
        self._unstored += len(delivery)
        self._latency.start(delivery.messages)
        self._queue.append((delivery, committed))
        self._wake()

    @retry_storage
    async def _commit(self) -> None:
        batch, size, gaps = [], 0, dict(self._gaps)
        for delivery, _ in self._queue:
            batch.append(delivery)
            if (size := size + len(delivery)) >= _BATCH:
                break
        receipt = await self._thread.run(receive, self._store.database, batch, list(gaps.values()))

        self.edited |= receipt.edited
        self._queued -= Counter(message.key for delivery in batch for message in delivery.messages)
        self._unstored -= size
        self._set_unlinked(self._unlinked + size)
        for _ in batch:
            delivery, committed = self._queue.popleft()
            if committed and not committed.cancelled():
                committed.set_result(None)
            if delivery.rejects:  # Their reasons can quote chat, so they are not logged.
                count, first = len(delivery.rejects), delivery.rejects[0].place
                metrics.REJECTS.labels(delivery.origin).inc(count)
                log.warning("rejected", origin=delivery.origin, payloads=count, first=first)
        for key, shards in receipt.spanning.items():
            log.warning("a channel spans partitions", **key._asdict(), partitions=shards)
        for name, gap in gaps.items():
            latest = self._gaps.pop(name)
            if latest is not gap:  # The gap grew during the commit.
                self._gaps[name] = replace(latest, start=gap.end)

    def _set_unlinked(self, count: int) -> None:
        self._unlinked = count
        (self._has_room.set if count < MAX_UNLINKED else self._has_room.clear)()

    def _wake(self) -> None:
        self._empty.clear()
        self._arrived.set()


def _as_stored(delivery: Delivery) -> list[Message]:
    """Give each message the delivery's origin, and a time that cannot stop its channel's clock."""
    now, origin, messages = datetime.now(UTC), delivery.origin, delivery.messages
    if delivery.has_senders_times:
        messages = check_batch(origin, messages, lambda why: log.warning("wrong times", reason=why))
    return [
        each
        if each.time <= now and each.origin == origin
        else structs.replace(each, time=min(each.time, now), origin=origin)
        for each in messages
    ]
