"""Turns the lines that a server sends after registration into messages, commands and gaps."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import structlog

from unbraid.connectors.contract import Inbox
from unbraid.connectors.irc import IrcSettings
from unbraid.connectors.irc.channels import Channel, Channels
from unbraid.connectors.irc.commands import CommandHandler
from unbraid.connectors.irc.connection import Line, words
from unbraid.connectors.irc.tags import TimeIds, account_of, id_of, parent_of, time_of
from unbraid.core.delivery import Gap
from unbraid.core.message import MAX_NAME, ChannelKey, Kind, Message
from unbraid.formats.irc_text import plain, unrelayed

_WELCOME, _ISUPPORT, _NAMES = "001", "005", "353"
_RANKS = "~&@%+!"
#: A message was dropped because we wrote to too many people: on Solanum, and on ircu.
_TOO_MANY_TARGETS = ("707", "439")
#: A message was dropped because its recipient takes none from strangers.
_BLOCKED = ("486", "531", "716")
_BOUNCER_LOST = "the bouncer was disconnected"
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
_CLOCK_SKEW = timedelta(seconds=30)
#: Every server allows a nick of this many characters (RFC 2812).
_SHORTEST_NICK_LIMIT = 9

log = structlog.get_logger()


class Listener:
    def __init__(
        self,
        settings: IrcSettings,
        nick: str,
        channels: Channels,
        inbox: Inbox,
        commands: CommandHandler,
        substitute: str | None = None,
    ) -> None:
        self.nick = nick
        self._chosen_nicks = settings.nick, *filter(None, [substitute, settings.sasl_user])
        #: Whether we joined under a nick of our own. If so, a later change was forced upon us.
        self._had_own_nick = False
        self._time_ids: defaultdict[str, TimeIds] = defaultdict(TimeIds)
        self._commands = commands
        #: An older command is part of a backlog that the server is replaying, and is ignored.
        self._joined_at = datetime.now(UTC) - _CLOCK_SKEW
        self._origin = settings.origin
        self._relays = {relay.casefold() for relay in settings.relays}
        self._channels = channels
        self._inbox = inbox

    def handle(self, line: Line) -> None:
        first, second = line.argument(0), line.argument(1)
        if line.command == _WELCOME:  # a bouncer has reconnected, and kept our connection open
            self.nick = first or self.nick
            self._channels.disconnected(None, _BOUNCER_LOST)
        elif line.nick.startswith("*") and line.command in ("PRIVMSG", "NOTICE"):
            # ZNC's own modules speak under such names. A server's name can start so too.
            if line.nick == "*status" and second.startswith("Disconnected from IRC"):
                self._channels.disconnected(datetime.now(UTC), _BOUNCER_LOST)
        elif line.command == _ISUPPORT:
            for token in line.arguments:
                if token.startswith("CASEMAPPING="):
                    self._channels.use_case_mapping(token.partition("=")[2])
        elif line.command == _NAMES and (channel := self._channels.get(line.argument(-2))):
            names = (name.lstrip(_RANKS).partition("!")[0] for name in words(line.argument(-1)))
            channel.members.update(map(self._channels.fold, names))
        elif line.command in _CANNOT_JOIN and (channel := self._channels.get(second)):
            reason = _CANNOT_JOIN[line.command]
            log.error("cannot join", origin=self._origin, channel=channel.id, reason=reason)
        elif line.command in _TOO_MANY_TARGETS:
            self._commands.send_again_later(second)
        elif line.command in _BLOCKED:
            log.warning("cannot answer", origin=self._origin, reason="the asker blocks messages")
        elif line.command in ("NICK", "QUIT"):
            self._handle_nick_or_quit(line)
        elif line.command == "PRIVMSG" and self._handle_command(line):
            pass
        elif channel := self._channels.get(first):
            self._handle_in_channel(channel, line)

    def has_lost_nick(self) -> bool:
        """Whether to ask for the configured nick. That must not rename a bouncer's owner."""
        return not self._is_us(self._chosen_nicks[0]) and not self._shares_nick()

    def _handle_command(self, line: Line) -> bool:
        """Return whether the line is a command rather than chat, and queue it unless it is old."""
        channel, in_private = self._channels.get(line.argument(0)), self._is_us(line.argument(0))
        text, time = plain(line.argument(1)), time_of(line) or datetime.now(UTC)
        if self._shares_nick():  # what is said to the nick is meant for its owner
            command = self._commands.recognise(text, False, self._chosen_nicks[0])
        else:
            command = self._commands.recognise(text, in_private, self.nick)
        if command and (channel or in_private) and time >= self._joined_at and _is_nick(line.nick):
            self._commands.take(command, line.nick, account_of(line), channel, time)
        return command is not None

    def _handle_in_channel(self, channel: Channel, line: Line) -> None:
        member, second = self._channels.fold(line.nick), line.argument(1)
        match line.command:
            case "PRIVMSG" | "NOTICE" if not second.startswith("\x01"):
                kind: Kind = "message" if _is_nick(line.nick) else "system"
                self._store(channel, line, kind, second)
            case "PRIVMSG":
                verb, _, text = second.strip("\x01").partition(" ")
                if verb.upper() == "ACTION":
                    self._store(channel, line, "action", text)
            case "JOIN" if self._is_us(line.nick):
                self._joined_at = max(self._joined_at, time_of(line) or datetime.now(UTC))
                self._on_joined(channel)
            case "JOIN":
                channel.members.add(member)
                self._store(channel, line, "system", f"has joined {channel.id}")
            case "PART" if self._is_us(line.nick):
                self._on_left(channel, "removed")
            case "PART":
                channel.members.discard(member)
                self._store(channel, line, "system", _with_reason(f"has left {channel.id}", second))
            case "KICK" if self._is_us(second):
                self._on_left(channel, "kicked")
            case "KICK":
                channel.members.discard(self._channels.fold(second))
                tags = line.tags | {"account": ""}  # the account tag is the kicker's
                text = _with_reason(f"was kicked by {line.nick}", line.argument(2))
                self._store(channel, line._replace(nick=second, tags=tags), "system", text)
            case "TOPIC":
                self._store(channel, line, "system", f"changed the topic to: {second}")

    def _handle_nick_or_quit(self, line: Line) -> None:
        """NICK and QUIT name no channel, so they belong to each one that the speaker is in."""
        member, detail = self._channels.fold(line.nick), line.argument(0)
        renamed, ours = line.command == "NICK", self._is_us(line.nick)
        text = f"is now known as {detail}" if renamed else _with_reason("has quit", detail)
        self._commands.drop_answers(line.nick)
        if renamed and ours:
            self.nick = detail
        for channel in self._channels.joined():
            if member in channel.members:
                channel.members.remove(member)
                if renamed:
                    channel.members.add(self._channels.fold(detail))
                if not ours:
                    self._store(channel, line, "system", text)

    def _is_us(self, nick: str) -> bool:
        return self._channels.fold(nick) == self._channels.fold(self.nick)

    def _shares_nick(self) -> bool:
        """Whether a bouncer gave us its owner's nick. A server only shortens one of ours."""
        length = max(len(self.nick), _SHORTEST_NICK_LIMIT)
        is_ours = any(self._is_us(chosen[:length]) for chosen in self._chosen_nicks)
        return not is_ours and not self._had_own_nick

    def _on_joined(self, channel: Channel) -> None:
        """The list of members follows our JOIN, and so may a bouncer's buffer."""
        channel.leave(None, _BOUNCER_LOST)  # only a bouncer joins again without having left
        self._had_own_nick = not self._shares_nick()
        self._time_ids.pop(channel.id, None)
        channel.joined, (since, reason) = True, channel.left
        key = ChannelKey(self._origin, channel.id)
        self._inbox.note_gap(Gap(key, since, datetime.now(UTC), reason))
        log.info("joined", origin=self._origin, channel=channel.id)

    def _on_left(self, channel: Channel, reason: str) -> None:
        channel.leave(datetime.now(UTC), reason)
        log.warning(reason, origin=self._origin, channel=channel.id)

    def _store(self, channel: Channel, line: Line, kind: Kind, text: str) -> None:
        message_id, time = id_of(line), time_of(line)
        if time and not message_id and kind != "system":  # a bouncer's buffer has no system lines
            message_id = self._time_ids[channel.id].next(time)
        message = Message(
            channel.id,
            message_id or uuid4().hex,
            plain(line.nick)[:MAX_NAME],
            plain(text),
            time or datetime.now(UTC),
            kind,
            parent_of(line),
            self._origin,
            account=account_of(line),
        )
        self._inbox.offer(unrelayed(message, self._relays))


def _is_nick(name: str) -> bool:
    """Whether the name is a person's nick. Only a server's name can contain a dot."""
    return 0 < len(name) <= 64 and "." not in name and name.isprintable()


def _with_reason(event: str, reason: str) -> str:
    return f"{event} ({reason})" if reason else event
