"""The daemon as one connector sees it: the `Sink` of `connectors/contract.py`."""

import asyncio
from collections.abc import Collection
from datetime import datetime

from unbraid.core.delivery import Listing
from unbraid.core.message import Assignment, ChannelKey, Message
from unbraid.daemon.bot import Bot
from unbraid.daemon.decider import Decider
from unbraid.daemon.inbox import Inbox
from unbraid.daemon.retrying import until_stored
from unbraid.storage.store import Store
from unbraid.storage.tenure import Tenure


class Port:
    def __init__(
        self, origin: str, inbox: Inbox, decider: Decider, store: Store, tenure: Tenure, bot: Bot
    ) -> None:
        self.put, self.offer, self.note_gap = inbox.put, inbox.offer, inbox.note_gap
        self.claim, self.answer = decider.claim, bot.answer
        self._origin = origin
        self._decider = decider
        self._store = store
        self._tenure = tenure

    @until_stored
    async def horizon(self) -> datetime | None:
        return (await asyncio.to_thread(self._store.rules)).horizon

    @until_stored
    async def listings(self) -> list[Listing]:
        return await asyncio.to_thread(self._store.listings, self._origin)

    @until_stored
    async def between(self, channel: str, lowest: str, highest: str) -> list[Message]:
        key = ChannelKey(self._origin, channel)
        return await asyncio.to_thread(self._store.between, key, lowest, highest)

    async def release(self) -> None:
        await self._decider.release(self._origin)

    def has_claim(self) -> bool:
        return self._origin in self._tenure.claims

    @until_stored
    async def unsent(self, limit: int) -> dict[int, Assignment]:
        return await asyncio.to_thread(self._tenure.unsent, self._origin, limit)

    @until_stored
    async def mark_sent(self, tickets: Collection[int]) -> None:
        await asyncio.to_thread(self._tenure.mark_sent, tickets)
