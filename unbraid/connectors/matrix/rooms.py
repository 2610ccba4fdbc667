"""Finds and joins the rooms that the settings name, and says why one cannot be read."""

from dataclasses import dataclass
from datetime import UTC, datetime

import structlog

from unbraid.connectors.contract import Daemon, RefusedError
from unbraid.connectors.matrix import MatrixSettings
from unbraid.connectors.matrix.api import Api, DeniedError
from unbraid.core.delivery import ChannelInfo, Gap
from unbraid.core.message import MAX_NAME, ChannelKey, fold
from unbraid.formats.payload import storable

ENCRYPTED = "it is encrypted, and Unbraid cannot read an encrypted room"
_NOT_INVITED = "it is private or does not exist; invite the bot's account"

log = structlog.get_logger()


@dataclass
class Room:
    id: str
    title: str
    #: The homeserver's token for the place up to which the room is stored. A new room has none.
    bookmark: str | None

    def is_called(self, name: str) -> bool:
        """A command can leave out the server's name, and puts # before an id."""
        titles = self.title, self.title.partition(":")[0]
        return name == f"#{self.id}" or fold(name) in map(fold, titles)


class Rooms:
    def __init__(self, settings: MatrixSettings, api: Api, daemon: Daemon) -> None:
        #: The rooms that are being read, by id.
        self.joined: dict[str, Room] = {}
        #: The ids of the rooms in the settings, including those that could not be joined.
        self.wanted: set[str] = set()
        #: The rooms that were read before, but are now encrypted or refuse to let the bot join.
        self.encrypted: list[Room] = []
        self.left: list[Room] = []
        #: Why each room that is not being read was left out.
        self.problems: list[str] = []
        self._settings, self._api, self._daemon = settings, api, daemon

    async def join_all(self) -> None:
        """Leave out a room that cannot be read, so that it does not hold up the others."""
        known = {info.channel: info for info in await self._daemon.stored.channel_infos()}
        already_in = await self._api.joined_rooms()
        for name in self._settings.rooms:
            try:
                await self._join(name, known, already_in)
            except DeniedError as error:
                self.problems.append(f"cannot read {name}: {error}")
                self._warn(name, str(error))

    def drop(self, room: Room, reason: str) -> None:
        self.joined.pop(room.id, None)
        self._warn(room.title, reason)

    def note_gap(self, room: Room, reason: str) -> None:
        key = ChannelKey(self._settings.origin, room.id)
        self._daemon.inbox.note_gap(Gap(key, None, datetime.now(UTC), reason))

    async def _join(self, name: str, known: dict[str, ChannelInfo], already_in: set[str]) -> None:
        try:
            room_id = await self._api.resolve(name)
        except ConnectionError:  # The alias's own server may be down, while the room goes on.
            same = (each.channel for each in known.values() if each.title == name)
            if not (room_id := next((each for each in same if each in already_in), "")):
                raise
        self.wanted.add(room_id)
        info = known.get(room_id)
        bookmark = info.bookmark if info else None
        earlier = [Room(room_id, info.title or name, bookmark)] if info and bookmark else []
        if room_id not in already_in:
            try:
                await self._api.join(name)
            except DeniedError:
                self.left += earlier
                raise
        if await self._api.state(room_id, "m.room.encryption"):
            self.encrypted += earlier
            raise DeniedError("m.room.encryption", ENCRYPTED)
        title = name if name.startswith("#") else await self._title(room_id)
        room = self.joined[room_id] = Room(room_id, storable(title)[:MAX_NAME], bookmark)
        if bookmark and room_id not in already_in:
            visibility = await self._api.state(room_id, "m.room.history_visibility")
            if visibility.get("history_visibility") in ("joined", "invited"):
                self.note_gap(room, "the bot was not in the room")

    async def _title(self, room_id: str) -> str:
        """Return one word that starts with #, since a command names a channel in that way."""
        alias = (await self._api.state(room_id, "m.room.canonical_alias")).get("alias")
        name = alias or (await self._api.state(room_id, "m.room.name")).get("name") or room_id
        return "#" + "-".join(str(name).removeprefix("#").split())

    def _warn(self, name: str, reason: str) -> None:
        log.warning("cannot read a room", origin=self._settings.origin, room=name, reason=reason)


async def check_rooms(api: Api, names: list[str]) -> str:
    """Describe the rooms without joining any. Raise an error that names each unreadable one."""
    already_in = await api.joined_rooms()
    findings, problems = [], []
    for name in names:
        try:
            findings.append(await _check_room(api, name, already_in))
        except DeniedError as error:
            problems.append(f"cannot read {name}: {error}")
    if problems:
        raise RefusedError("; ".join(problems))
    return ", ".join(findings)


async def _check_room(api: Api, name: str, already_in: set[str]) -> str:
    if (room_id := await api.resolve(name)) in already_in:
        if await api.state(room_id, "m.room.encryption"):
            raise DeniedError("m.room.encryption", ENCRYPTED)
        return f"in {name}"
    try:
        summary = await api.summary(name)
    except DeniedError as error:
        if error.code == "M_UNRECOGNIZED":
            return f"will try to join {name}, which this homeserver cannot preview"
        raise DeniedError(error.code, _NOT_INVITED) from None
    if summary.get("encryption") or summary.get("im.nheko.summary.encryption"):
        raise DeniedError("m.room.encryption", ENCRYPTED)
    membership, rule = summary.get("membership"), summary.get("join_rule", "public")
    if membership == "ban":
        raise DeniedError("M_FORBIDDEN", "the bot's account is banned from it")
    if membership != "invite" and rule in ("invite", "knock", "private"):
        raise DeniedError("M_FORBIDDEN", _NOT_INVITED)
    return f"will join {name}"
