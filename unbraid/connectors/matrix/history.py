"""Stores a room's events in order, from a sync or from the room's history.

Each batch is committed together with the room's bookmark, the homeserver's token for the place
after that batch. So after any failure, reading on from the stored bookmark misses nothing.
"""

from collections.abc import AsyncIterator

import structlog

from unbraid.connectors.contract import Daemon
from unbraid.connectors.matrix import MatrixSettings
from unbraid.connectors.matrix.api import Api, DeniedError, Json
from unbraid.connectors.matrix.rooms import Room, Rooms
from unbraid.connectors.matrix.translation import Translator
from unbraid.core.delivery import ChannelInfo

PAGE_SIZE = 500

log = structlog.get_logger()


class History:
    def __init__(self, settings: MatrixSettings, api: Api, rooms: Rooms, daemon: Daemon) -> None:
        self._settings, self._api, self._rooms = settings, api, rooms
        self._inbox = daemon.inbox
        self._translator = Translator(settings, api, daemon.stored)

    async def store(self, room: Room, events: list[Json], bookmark: str) -> None:
        delivery = await self._translator.translate(room.id, events)
        delivery.channel_infos.append(ChannelInfo(room.id, room.title, bookmark))
        await self._inbox.put(delivery)
        room.bookmark = bookmark

    async def missed(self, room: Room, now: str) -> AsyncIterator[tuple[list[Json], str]]:
        """Yield the events from the bookmark to the token `now`, in pages with their bookmarks."""
        start = room.bookmark
        while start:
            try:
                page = await self._api.page(room.id, start, now, PAGE_SIZE)
            except DeniedError as error:  # as when the token is from another homeserver
                origin = self._settings.origin
                log.warning("cannot catch up", origin=origin, channel=room.id, reason=str(error))
                self._rooms.note_gap(room, "history was refused")
                break
            # A page can be empty before the end, if the bot may not see any of its events.
            if page.get("end", start) == start:
                yield page["chunk"], now
                return
            start = page["end"]
            yield page["chunk"], page["end"]
        yield await self._backfill(room, now), now

    async def _backfill(self, room: Room, now: str) -> list[Json]:
        """Return the last `backfill` events before `now`, oldest first."""
        events: list[Json] = []
        while (wanted := self._settings.backfill - len(events)) > 0:
            try:
                page = await self._api.page(room.id, now, None, min(wanted, PAGE_SIZE))
            except DeniedError:
                break
            events += page["chunk"]
            if page.get("end", now) == now:
                break
            now = page["end"]
        return events[::-1]
