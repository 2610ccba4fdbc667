"""Turns what a server says, once we are registered, into messages and gaps."""

from datetime import UTC, datetime, timedelta
from uuid import uuid4

import structlog

from unbraid.connectors.contract import Inbox
from unbraid.connectors.irc import IrcSettings
from unbraid.connectors.irc.commands import CommandHandler
from unbraid.connectors.irc.connection import Line
from unbraid.connectors.irc.rooms import Room, Rooms
from unbraid.core.delivery import Gap
from unbraid.core.message import MAX_NAME, ChannelKey, Kind, Message
from unbraid.formats.irc_text import plain, unrelayed, without_rank

_SUPPORTS, _NAMES = "005", "353"
_CANNOT_JOIN = {
    "403": "there is no such channel",
    "405": "we are in too many channels",
    "470": "it forwards to another channel",
    "471": "it is full",
    "473": "it is invite-only",
    "474": "we are banned",
    "475": "its key is missing or wrong; see channel_key_env",
    "476": "its name is not valid",
    "477": "it needs an account; see sasl_user",
    "489": "it needs TLS",
}
#: How far our clock may be ahead of the server's. A bouncer can give our JOIN an old time.
_SKEW = timedelta(seconds=30)

log = structlog.get_logger()


class Listener:
    def __init__(
        self, settings: IrcSettings, nick: str, rooms: Rooms, inbox: Inbox, commands: CommandHandler
    ) -> None:
        self.nick = nick
        self._commands = commands
        #: A command from before this is a backlog that is being played to us.
        self._arrived = datetime.now(UTC) - _SKEW
        self._origin = settings.origin
        self._relays = {relay.casefold() for relay in settings.relays}
        self._rooms = rooms
        self._inbox = inbox

    def take(self, line: Line) -> None:
        first, second = line.argument(0), line.argument(1)
        if line.command == _SUPPORTS:
            for token in line.arguments:
                if token.startswith("CASEMAPPING="):
                    self._rooms.use_case_mapping(token.partition("=")[2])
        elif line.command == _NAMES and (room := self._rooms.get(line.argument(-2))):
            names = (without_rank(name).partition("!")[0] for name in line.argument(-1).split())
            room.members.update(map(self._rooms.fold, names))
        elif line.command in _CANNOT_JOIN and (room := self._rooms.get(second)):
            reason = _CANNOT_JOIN[line.command]
            log.error("cannot join", origin=self._origin, channel=room.channel, reason=reason)
        elif line.command in ("NICK", "QUIT"):
            self._take_everywhere(line)
        elif line.command == "PRIVMSG" and self._take_command(line):
            pass
        elif room := self._rooms.get(first):
            self._take_in(room, line)

    def _take_command(self, line: Line) -> bool:
        """Whether it was one, and so is not chat."""
        room, in_private = self._rooms.get(line.argument(0)), self._is_us(line.argument(0))
        command = self._commands.recognise(plain(line.argument(1)), in_private)
        time = _time(line.tags.get("time", ""))
        if command and (room or in_private) and time >= self._arrived and _is_nick(line.nick):
            self._commands.take(command, line.nick, _as_id(line.tags.get("account")), room, time)
        return command is not None

    def _take_in(self, room: Room, line: Line) -> None:
        member, second = self._rooms.fold(line.nick), line.argument(1)
        match line.command:
            case "PRIVMSG" | "NOTICE" if not second.startswith("\x01"):
                kind: Kind = "message" if _is_nick(line.nick) else "system"
                self._store(room, line, kind, second)
            case "PRIVMSG":
                verb, _, text = second.strip("\x01").partition(" ")
                if verb.upper() == "ACTION":
                    self._store(room, line, "action", text)
            case "JOIN" if self._is_us(line.nick):
                self._arrived = max(self._arrived, _time(line.tags.get("time", "")))
                self._enter(room)
            case "JOIN":
                room.members.add(member)
                self._store(room, line, "system", f"has joined {room.channel}")
            case "PART" if self._is_us(line.nick):
                self._leave(room, "removed")
            case "PART":
                room.members.discard(member)
                self._store(room, line, "system", _because(f"has left {room.channel}", second))
            case "KICK" if self._is_us(second):
                self._leave(room, "kicked")
            case "KICK":
                room.members.discard(self._rooms.fold(second))
                tags = line.tags | {"account": ""}  # that is the kicker's
                text = _because(f"was kicked by {line.nick}", line.argument(2))
                self._store(room, line._replace(nick=second, tags=tags), "system", text)
            case "TOPIC":
                self._store(room, line, "system", f"changed the topic to: {second}")

    def _take_everywhere(self, line: Line) -> None:
        """NICK and QUIT name no channel, so they belong to each one that the speaker is in."""
        member, detail = self._rooms.fold(line.nick), line.argument(0)
        renamed, ours = line.command == "NICK", self._is_us(line.nick)
        self._commands.dismiss(line.nick)
        if renamed and ours:
            self.nick = detail
        for room in self._rooms.joined():
            if member in room.members:
                room.members.remove(member)
                if renamed:
                    room.members.add(self._rooms.fold(detail))
                if not ours:
                    text = f"is now known as {detail}" if renamed else _because("has quit", detail)
                    self._store(room, line, "system", text)

    def _is_us(self, nick: str) -> bool:
        return self._rooms.fold(nick) == self._rooms.fold(self.nick)

    def _enter(self, room: Room) -> None:
        if not room.joined:
            room.joined, (since, reason) = True, room.left
            key = ChannelKey(self._origin, room.channel)
            self._inbox.note_gap(Gap(key, since, datetime.now(UTC), reason))
            log.info("joined", origin=self._origin, channel=room.channel)

    def _leave(self, room: Room, reason: str) -> None:
        room.leave(datetime.now(UTC), reason)
        log.warning(reason, origin=self._origin, channel=room.channel)

    def _store(self, room: Room, line: Line, kind: Kind, text: str) -> None:
        tags = line.tags
        message = Message(
            room.channel,
            _as_id(tags.get("msgid")) or uuid4().hex,
            plain(line.nick)[:MAX_NAME],
            plain(text),
            _time(tags.get("time", "")),
            kind,
            _as_id(tags.get("+draft/reply") or tags.get("+reply")),
            self._origin,
            account=_as_id(tags.get("account")),
        )
        self._inbox.offer(unrelayed(message, self._relays))


def _is_nick(name: str) -> bool:
    """Only servers have a dot in their name."""
    return 0 < len(name) <= 64 and "." not in name and name.isprintable()


def _because(event: str, reason: str) -> str:
    return f"{event} ({reason})" if reason else event


def _as_id(tag: str | None) -> str | None:
    """Anyone can send a reply tag, so it may hold anything."""
    return tag if tag and len(tag) <= MAX_NAME and tag.isprintable() else None


def _time(server_time: str) -> datetime:
    try:
        time = datetime.fromisoformat(server_time)
    except ValueError:
        return datetime.now(UTC)
    return time if time.year >= 1970 else datetime.now(UTC)
