"""Runs a Matrix connection: joins the rooms, catches up on each, and then follows `/sync`."""

import structlog

from unbraid.connectors.contract import Connector, Daemon
from unbraid.connectors.matrix import MatrixSettings
from unbraid.connectors.matrix.api import Api, Json
from unbraid.connectors.matrix.commands import CommandHandler
from unbraid.connectors.matrix.history import History
from unbraid.connectors.matrix.rooms import ENCRYPTED, Room, Rooms, check_rooms
from unbraid.core.message import Message

log = structlog.get_logger()


class MatrixConnector(Connector):
    def __init__(self, settings: MatrixSettings) -> None:
        self.origin = settings.origin
        self._settings = settings
        self._api = Api(settings.homeserver, settings.token_env)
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
        try:
            session = _Session(self._settings, self._api, await self._api.whoami(), daemon)
            await session.rooms.join_all()
            self.was_accepted, self._session = True, session
            log.info("connected", origin=self.origin)
            await session.run()
        finally:
            ended, self._session = self._session, None
            if ended:
                await ended.commands.close()
            await self._api.close()


class _Session:
    def __init__(self, settings: MatrixSettings, api: Api, our_user: str, daemon: Daemon) -> None:
        self.rooms = Rooms(settings, api, daemon)
        self.commands = CommandHandler(settings, api, our_user, self.rooms, daemon.answer)
        #: Whether all that the homeserver has sent is stored, and a sync is waiting for more.
        self.is_waiting = False
        self._origin, self._api = settings.origin, api
        self._history = History(settings, api, self.rooms, daemon)

    async def run(self) -> None:
        sync = await self._api.sync(None)
        for room in self.rooms.joined.values():
            async for events, bookmark in self._history.missed(room, sync["next_batch"]):
                await self._history.store(room, events, bookmark)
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

    async def _handle(self, sync: Json) -> None:
        for room_id, news in _section(sync, "join").items():
            if room := self.rooms.joined.get(room_id):
                await self._follow(room, news.get("timeline", {}), sync["next_batch"])
            elif room_id not in self.rooms.wanted:
                self.commands.take(room_id, news.get("timeline", {}).get("events", []))
        for room_id, news in _section(sync, "leave").items():
            if room := self.rooms.joined.get(room_id):
                timeline = news.get("timeline", {})
                # The bookmark stays, so that a return to the room reads all that came after it.
                if room.bookmark and not timeline.get("limited"):
                    await self._history.store(room, timeline.get("events", []), room.bookmark)
                self.rooms.drop(room, "the bot was removed from it; invite it again")
        if self.rooms.wanted & _section(sync, "invite").keys():
            raise ConnectionError("the bot was invited to one of its rooms, and will join it")

    async def _follow(self, room: Room, timeline: Json, now: str) -> None:
        if timeline.get("limited"):  # The sync has left out some of the events since the last one.
            async for events, bookmark in self._history.missed(room, now):
                await self._store_live(room, events, bookmark)
        elif events := timeline.get("events", []):
            await self._store_live(room, events, now)

    async def _store_live(self, room: Room, events: list[Json], bookmark: str) -> None:
        await self._history.store(room, events, bookmark)
        self.commands.take(room.id, events)
        changed = {each.get("type") for each in events if each.get("state_key") == ""}
        if "m.room.encryption" in changed:
            self.rooms.drop(room, ENCRYPTED)
        elif "m.room.tombstone" in changed:
            log.warning("a room was replaced", origin=self._origin, room=room.title)


def _section(sync: Json, membership: str) -> Json:
    return dict(sync.get("rooms", {}).get(membership, {}))
