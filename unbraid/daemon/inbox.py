"""From the connectors to a commit."""

import asyncio
from collections import Counter, deque
from dataclasses import replace
from datetime import UTC, datetime
from itertools import islice

import structlog

from unbraid.core.gap import Gap
from unbraid.core.message import ChannelKey, Message
from unbraid.daemon.retrying import until_stored
from unbraid.storage.store import Store

#: How many messages are held while storage is away. Past this, they are recorded as a gap.
CAPACITY = 100_000
_BATCH = 1000

log = structlog.get_logger()


class Inbox:
    """Commits, in one transaction, whatever arrived while the commit before was under way."""

    def __init__(self, store: Store, capacity: int = CAPACITY) -> None:
        #: Set after each commit, for the decider.
        self.stored = asyncio.Event()
        self._store = store
        self._capacity = capacity
        self._messages: deque[Message] = deque()  # each stays until it is committed
        self._held: Counter[ChannelKey] = Counter()
        self._gaps: dict[tuple[ChannelKey, str], Gap] = {}
        self._arrived = asyncio.Event()
        self._empty = asyncio.Event()
        self._empty.set()

    def __len__(self) -> int:
        return len(self._messages)

    def holds(self, key: ChannelKey) -> bool:
        return key in self._held

    def offer(self, message: Message) -> None:
        now = datetime.now(UTC)
        if message.time > now:  # or one wrong clock would stop the channel's for good
            message = replace(message, time=now)
        if len(self._messages) < self._capacity:
            self._messages.append(message)
            self._held[message.key] += 1
            self._wake()
        else:
            self.note_gap(Gap(message.key, message.time, message.time, "the buffer was full"))

    def note_gap(self, gap: Gap) -> None:
        """Gaps that cannot be stored yet are merged, so that they too take bounded room."""
        earlier = self._gaps.get((gap.key, gap.reason))
        if earlier is None and gap.start:
            log.warning("messages may be missing", **gap.key._asdict(), reason=gap.reason)
        self._gaps[gap.key, gap.reason] = replace(earlier, end=gap.end) if earlier else gap
        self._wake()

    async def run(self) -> None:
        while True:
            await self._arrived.wait()
            await self._commit()
            self.stored.set()
            if not self._messages and not self._gaps:
                self._arrived.clear()
                self._empty.set()

    async def drained(self) -> None:
        await self._empty.wait()

    @until_stored
    async def _commit(self) -> None:
        batch, gaps = list(islice(self._messages, _BATCH)), dict(self._gaps)
        await asyncio.to_thread(self._store.receive, batch, list(gaps.values()))
        for _ in batch:
            self._messages.popleft()
        self._held -= Counter(message.key for message in batch)
        for name, gap in gaps.items():
            latest = self._gaps.pop(name)
            if latest is not gap:  # it grew meanwhile
                self._gaps[name] = replace(latest, start=gap.end)

    def _wake(self) -> None:
        self._empty.clear()
        self._arrived.set()
