"""The database as one connector sees it. `connectors/contract.py` describes each method."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from unbraid.core.delivery import ChannelInfo, Claim
from unbraid.core.message import Assignment, ChannelKey, Message
from unbraid.daemon.decider import Decider
from unbraid.daemon.retrying import retry_storage
from unbraid.storage.lease import ShardLease
from unbraid.storage.store import Store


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


@dataclass
class OriginShards:
    """Gives one connector both its `Shards` and its `Outbox`."""

    origin: str
    decider: Decider
    lease: ShardLease

    async def claim(self, claim: Claim) -> None:
        await self.decider.claim(claim)

    async def release(self) -> None:
        await self.decider.release(self.origin)

    def has_claim(self) -> bool:
        return self.origin in self.lease.claims

    @retry_storage
    async def unsent(self, limit: int) -> dict[int, Assignment]:
        return await asyncio.to_thread(self.lease.unsent, self.origin, limit)

    @retry_storage
    async def mark_sent(self, numbers: Collection[int]) -> None:
        await asyncio.to_thread(self.lease.mark_sent, numbers)
