"""The database as one connector sees it. `connectors/contract.py` describes each method."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from unbraid.core.delivery import ChannelInfo, Claim
from unbraid.core.message import Assignment, ChannelKey, Message
from unbraid.daemon.decider import Decider
from unbraid.daemon.retrying import retry_storage
from unbraid.storage import events
from unbraid.storage.lease import ShardLease
from unbraid.storage.store import Store
from unbraid.threads.events import describe_event
from unbraid.threads.queries import Threads


@dataclass
class OriginChat:
    origin: str
    store: Store

    @retry_storage
    async def horizon(self) -> datetime | None:
        return (await asyncio.to_thread(self.store.rules)).horizon

    @retry_storage
    async def channel_infos(self) -> list[ChannelInfo]:
        return await asyncio.to_thread(self.store.channel_infos, self.origin)

    @retry_storage
    async def between(self, channel: str, lowest: str, highest: str) -> list[Message]:
        key = ChannelKey(self.origin, channel)
        return await asyncio.to_thread(self.store.between, key, lowest, highest)

    @retry_storage
    async def last_heard(self, shard: str = "") -> dict[ChannelKey, datetime]:
        return await asyncio.to_thread(self.store.last_heard, self.origin, shard)


@dataclass
class EventOutbox:
    """The outbox's events for the webhook or, if there is an `origin`, for that connector."""

    threads: Threads
    lease: ShardLease
    origin: str | None = None

    @property
    def destination(self) -> str:
        return "webhook" if self.origin is None else "topic"

    @retry_storage
    async def unsent(self, limit: int) -> dict[int, dict[str, Any]]:
        return await asyncio.to_thread(self._unsent, limit)

    @retry_storage
    async def mark_sent(self, numbers: Collection[int]) -> None:
        await asyncio.to_thread(self.lease.mark_sent, numbers)

    def _unsent(self, limit: int) -> dict[int, dict[str, Any]]:
        ours = self.lease.owned(self.origin)
        found = events.unsent(self.threads.database, ours, self.destination, limit)
        described = {place: describe_event(self.threads, each) for place, each in found.items()}
        return {place: event for place, event in described.items() if event}


@dataclass
class OriginShards:
    """Gives one connector both its `Shards` and its `Outbox`."""

    origin: str
    decider: Decider
    lease: ShardLease
    event_outbox: EventOutbox

    async def claim(self, claim: Claim) -> None:
        await self.decider.claim(claim)

    async def release(self, keeping: Collection[str] = ()) -> None:
        await self.decider.release(self.origin, keeping)

    def has_claim(self) -> bool:
        return self.origin in self.lease.claims

    @retry_storage
    async def unsent(self, limit: int) -> dict[int, Assignment]:
        return await asyncio.to_thread(self.lease.unsent, self.origin, limit)

    async def unsent_events(self, limit: int) -> dict[int, dict[str, Any]]:
        return dict(await self.event_outbox.unsent(limit))

    async def mark_sent(self, numbers: Collection[int]) -> None:
        await self.event_outbox.mark_sent(numbers)
