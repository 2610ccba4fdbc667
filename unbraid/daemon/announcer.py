"""Announces queued events as they fall due. `storage/events.py` describes their way out."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping

from unbraid.config.threads import ThreadSettings
from unbraid.daemon.retrying import retry_storage
from unbraid.storage import events
from unbraid.storage.database import Database
from unbraid.storage.events import Event, Kind
from unbraid.storage.lease import ShardLease

_TICK = 0.5


class Announcer:
    def __init__(
        self,
        database: Database,
        lease: ShardLease,
        settings: ThreadSettings,
        destinations: Mapping[str | None, str],
    ) -> None:
        self._database, self._lease, self._destinations = database, lease, destinations
        self._ignored = {nick.casefold() for nick in settings.ignore}
        self._waits = {
            Kind.OPENED: 0.0,
            Kind.UNANSWERED: 60 * settings.unanswered_minutes,
            Kind.SOLVED: 0.0,
            Kind.FINISHED: 60 * settings.finish_minutes,
        }

    async def run(self, on_opened: Callable[[int], Awaitable[None]]) -> None:
        """`on_opened` gets the number of each new question."""
        while True:
            if (announced := await self._announce()) is None:
                await asyncio.sleep(_TICK)
            for event in announced or ():
                if event.kind is Kind.OPENED:
                    await on_opened(event.number)

    @retry_storage
    async def _announce(self) -> list[Event] | None:
        """Return None if no event was due."""
        database = self._database
        if not (
            due := await asyncio.to_thread(events.due, database, self._lease.owned(), self._waits)
        ):
            return None
        return await asyncio.to_thread(
            events.announce, database, due, self._destinations, self._ignored
        )
