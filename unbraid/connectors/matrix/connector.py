"""Runs a Matrix connection: joins the rooms, catches up on each, and then follows `/sync`."""

from contextlib import suppress
from time import time

import structlog

from unbraid.connectors.contract import Connector, Daemon, RefusedError
from unbraid.connectors.matrix import MatrixSettings
from unbraid.connectors.matrix.api import Api, DeniedError, Json
from unbraid.connectors.matrix.commands import MAX_AGE, CommandHandler
from unbraid.connectors.matrix.history import REFUSED, History
from unbraid.connectors.matrix.memory import Memory
from unbraid.connectors.matrix.privacy import PrivacyCommands
from unbraid.connectors.matrix.rooms import ENCRYPTED, Room, Rooms, check_rooms
from unbraid.core.message import Message

log = structlog.get_logger()


class MatrixConnector(Connector):
    def __init__(self, settings: MatrixSettings) -> None:
        self.origin = settings.origin
        self._settings = settings
        self._api = Api(settings.homeserver, settings.token_env)
        self._memory = Memory()
        self._session: _Session | None = None

    def is_connected(self) -> bool:
        return self._session is not None

    def is_listening(self, channel: str) -> bool:
        session = self._session
        return session is not None and session.is_waiting and channel in session.rooms.joined

    async def tell(self, asked: Message, lines: list[str]) -> None:
        if self._session:
            self._session.commands.tell(asked, lines)

    async def check(self) -> str:
        try:
            our_user = await self._api.whoami()
            return f"{our_user}, {await check_rooms(self._api, self._settings.rooms)}"
        finally:
            await self._api.close()

    async def run(self, daemon: Daemon) -> None:
        session = None
        try:
            our_user = await self._api.whoami()
            session = _Session(self._settings, self._api, our_user, daemon, self._memory)
            await session.join()
            self.was_accepted, self._session = True, session
            log.info("connected", origin=self.origin)
            await session.run()
        finally:
            self._session = None
            if session:
                await session.commands.close()
            await self._api.close()


class _Session:
    def __init__(
        self, settings: MatrixSettings, api: Api, our_user: str, daemon: Daemon, memory: Memory
    ) -> None:
        self.rooms = Rooms(settings, api, daemon)
        self.commands = CommandHandler(settings, api, our_user, self.rooms, daemon.answer)
        #: Whether all that the homeserver has sent is stored, and a sync is waiting for more.
        self.is_waiting = False
        self._origin, self._api, self._memory = settings.origin, api, memory
        self._privacy = PrivacyCommands(settings, self.commands, daemon.answer, memory)
        self._history = History(settings, api, self.rooms, daemon, self._privacy, memory.edited)

    async def join(self) -> None:
        """Join the rooms, and store the last events of those that can no longer be read."""
        await self.rooms.join_all()
        for room in self.rooms.encrypted:
            await self._history.read_until_encrypted(room)
        for room in self.rooms.left:
            if not await self._history.read_until_left(room):
                self.rooms.note_gap(room, REFUSED)
        if not self.rooms.joined:
            raise RefusedError("; ".join(self.rooms.problems))

    async def run(self) -> None:
        sync = await self._api.sync(None)
        if self._memory.last_sync:
            token, arrived = self._memory.last_sync
            with suppress(DeniedError):
                await self._obey_direct_chats(await self._api.sync(token, wait=False), arrived)
        self._memory.last_sync = sync["next_batch"], time()
        for room in self.rooms.joined.values():
            await self._history.catch_up(room, sync["next_batch"])
        log.info("caught up", origin=self._origin, channels=len(self.rooms.joined))
        while True:
            for room_id, news in _section(sync, "invite").items():
                if room_id not in self.rooms.wanted:
                    events = news.get("invite_state", {}).get("events", [])
                    self.commands.consider_invitation(room_id, events)
            self.is_waiting = True
            sync = await self._api.sync(sync["next_batch"])
            self.is_waiting = False
            await self._handle(sync)

    async def _obey_direct_chats(self, sync: Json, since: float) -> None:
        """The timeline of a chat that was just joined can hold old commands, which are not run."""
        oldest = (since - MAX_AGE) * 1000
        for room_id, news in _section(sync, "join").items():
            if room_id not in self.rooms.wanted:
                events = news.get("timeline", {}).get("events", [])
                recent = [each for each in events if each.get("origin_server_ts", 0) > oldest]
                await self._privacy.obey(recent, room_id)

    async def _handle(self, sync: Json) -> None:
        arrived = time()
        await self._obey_direct_chats(
            sync, self._memory.last_sync[1] if self._memory.last_sync else arrived
        )
        self._memory.last_sync = sync["next_batch"], arrived
        for room_id, news in _section(sync, "join").items():
            if room := self.rooms.joined.get(room_id):
                await self._follow(room, news.get("timeline", {}), sync["next_batch"])
            elif room_id not in self.rooms.wanted:
                self.commands.take(room_id, news.get("timeline", {}).get("events", []))
        for room_id in _section(sync, "leave"):
            if room := self.rooms.joined.get(room_id):
                await self._history.read_until_left(
                    room
                )  # If not, the next connection tries again.
                self.rooms.drop(room, "the bot was removed from it; invite it again")
        if self.rooms.wanted & _section(sync, "invite").keys():
            raise ConnectionError("the bot was invited to one of its rooms, and will join it")

    async def _follow(self, room: Room, timeline: Json, now: str) -> None:
        if timeline.get("limited"):  # The sync has left out some of the events since the last one.
            await self._history.catch_up(room, now, self._react)
        elif events := timeline.get("events", []):
            await self._history.store_new(room, events, now)
            self._react(room, events)

    def _react(self, room: Room, events: list[Json]) -> None:
        self.commands.take(room.id, events)
        changed = {each.get("type") for each in events if each.get("state_key") == ""}
        if "m.room.encryption" in changed:
            self.rooms.drop(room, ENCRYPTED)
        elif "m.room.tombstone" in changed:
            log.warning("a room was replaced", origin=self._origin, room=room.title)


def _section(sync: Json, membership: str) -> Json:
    return dict(sync.get("rooms", {}).get(membership, {}))
