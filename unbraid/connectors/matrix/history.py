"""Stores a room's events in order, from a sync or from the room's history.

Each batch is committed together with the room's bookmark, the homeserver's token for the place
after that batch. So after any failure, reading on from the stored bookmark misses nothing.
"""

from collections.abc import Callable

import structlog

from unbraid.connectors.contract import Daemon
from unbraid.connectors.matrix import MatrixSettings
from unbraid.connectors.matrix.api import Api, DeniedError, Json
from unbraid.connectors.matrix.privacy import PrivacyCommands
from unbraid.connectors.matrix.rooms import Room, Rooms
from unbraid.connectors.matrix.translation import Translator
from unbraid.core.delivery import ChannelInfo

PAGE_SIZE = 500
#: The most events that are read from a room whose history is closed, as it is after a ban.
LAST_EVENTS = 1000
REFUSED = "history was refused"

#: A function that is given each batch of a room's events once it is stored.
OnStored = Callable[[Room, list[Json]], None]

log = structlog.get_logger()


class History:
    def __init__(
        self,
        settings: MatrixSettings,
        api: Api,
        rooms: Rooms,
        daemon: Daemon,
        privacy: PrivacyCommands,
        edited: dict[str, str],
    ) -> None:
        self._settings, self._api, self._rooms = settings, api, rooms
        self._inbox, self._privacy = daemon.inbox, privacy
        self._translator = Translator(settings, api, daemon.stored, edited)

    async def store_new(self, room: Room, events: list[Json], bookmark: str) -> None:
        """Run the privacy commands among events that follow the bookmark, and store the rest."""
        await self._privacy.obey(events)
        await self._store(room, events, bookmark)

    async def catch_up(self, room: Room, now: str, on_stored: OnStored | None = None) -> None:
        """Read up to the token `now`. A backfill runs no commands, since they may be old ones."""
        if room.bookmark:
            try:
                await self._read_to(room, now, on_stored)
                return
            except DeniedError as error:  # as when the token is from another homeserver
                self._note_refusal(room, str(error))
        await self._store(room, await self._backfill(room, now), now)

    async def read_until_encrypted(self, room: Room) -> None:
        try:
            if end := await self._api.place_before(room.id, "m.room.encryption"):
                await self._read_to(room, end)
            else:
                self._note_refusal(room, "the start of its encryption is hidden")
        except DeniedError as error:
            self._note_refusal(room, str(error))

    async def read_until_left(self, room: Room) -> bool:
        """Return False if the homeserver does not show where the bot left the room.

        The bookmark stops just before that event, so that a return reads all that came after it.
        """
        since = room.bookmark or ""
        try:
            last = await self._api.timeline_until_leaving(room.id, since, 1)
        except ConnectionError:  # Synapse fails on the token of an interrupted catch-up.
            return False
        if not last.get("events"):
            return False
        end = last.get("prev_batch", since) if last.get("limited") else since
        try:
            if end != since:
                await self._read_to(room, end)
        except DeniedError as error:  # Synapse shows a banned user a sync, but no history.
            last = await self._api.timeline_until_leaving(room.id, since, LAST_EVENTS)
            if last.get("limited") or not last.get("events"):
                self._note_refusal(room, str(error))
        await self.store_new(room, last.get("events", []), end)
        return True

    async def _store(self, room: Room, events: list[Json], bookmark: str) -> None:
        delivery = await self._translator.translate(room.id, events)
        delivery.channel_infos.append(ChannelInfo(room.id, room.title, bookmark))
        await self._inbox.put(delivery)
        room.bookmark = bookmark

    async def _read_to(self, room: Room, end: str, on_stored: OnStored | None = None) -> None:
        while start := room.bookmark:
            page = await self._api.page(room.id, start, end, PAGE_SIZE)
            # A page can be empty before the end, if the bot may not see any of its events.
            is_last = page.get("end", start) == start
            await self.store_new(room, page["chunk"], end if is_last else page["end"])
            if on_stored:
                on_stored(room, page["chunk"])
            if is_last:
                return

    def _note_refusal(self, room: Room, reason: str) -> None:
        log.warning("cannot catch up", origin=self._settings.origin, channel=room.id, reason=reason)
        self._rooms.note_gap(room, REFUSED)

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
