"""Announces queued events as they fall due. `storage/events.py` describes their way out."""

import asyncio
from collections.abc import Callable, Mapping

from unbraid.config.threads import ThreadSettings
from unbraid.daemon.retrying import retry_storage
from unbraid.storage import events
from unbraid.storage.events import Event, Kind
from unbraid.storage.lease import ShardLease
from unbraid.threads.events import still_true
from unbraid.threads.queries import Threads

_TICK = 0.5


class Announcer:
    def __init__(
        self,
        threads: Threads,
        lease: ShardLease,
        settings: ThreadSettings,
        destinations: Mapping[str | None, str],
    ) -> None:
        self._threads, self._lease, self._destinations = threads, lease, destinations
        self._waits = {
            Kind.OPENED: 0.0,
            Kind.UNANSWERED: 60 * settings.unanswered_minutes,
            Kind.SOLVED: 0.0,
            Kind.FINISHED: 60 * settings.finish_minutes,
        }

    async def run(self, on_opened: Callable[[int], None]) -> None:
        """`on_opened` gets the number of each new question."""
        while True:
            if (announced := await self._announce_due()) is None:
                await asyncio.sleep(_TICK)
            for event in announced or ():
                if event.kind is Kind.OPENED:
                    on_opened(event.number)

    @retry_storage
    async def _announce_due(self) -> list[Event] | None:
        """Return None if no event was due."""
        return await asyncio.to_thread(self._announce)

    def _announce(self) -> list[Event] | None:
        database = self._threads.database
        if not (due := events.due(database, self._lease.owned(), self._waits)):
            return None
        true = {each.id: each for each in still_true(self._threads, due)}
        events.announce(database, true, {each.id for each in due} - true.keys(), self._destinations)
        return list(true.values())
