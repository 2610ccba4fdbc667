"""Commands to the bot on IRC: which to take, and answering them within the server's flood limit.

Answers are NOTICEs to the asker alone, which other bots must not answer (RFC 2812, 3.3.2).
"""

import asyncio
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from aiolimiter import AsyncLimiter

from unbraid.connectors.contract import Answer
from unbraid.connectors.irc import IrcSettings
from unbraid.connectors.irc.rooms import Room, Rooms
from unbraid.core.command import Command, Request, Voice, parse_command
from unbraid.core.message import UNPRINTABLE

#: Commands that wait for an answer: of one person, and of everyone. More are dropped.
MAX_EACH, MAX_IN_ALL = 3, 40
#: But for a `forgetme`, which must not be lost in a crowd.
_EVEN_SO = 1000
_BURST = 4  # of the 5 that servers allow, so that a PONG always fits
#: A line is 512 bytes, with the asker's nick and the prefix that the server adds.
_MAX_BYTES = 350


@dataclass
class _PendingCommand:
    request: Request
    lines: deque[str] | None = None
    #: It is still carried out, as it may be a `forgetme`, but nothing is said.
    is_orphaned: bool = False


class CommandHandler:
    """Askers take turns, a line each. What is owed to a nick goes when its holder does."""

    def __init__(
        self, settings: IrcSettings, rooms: Rooms, answer: Answer, send: Callable[..., None]
    ) -> None:
        self._origin, self._prefix = settings.origin, settings.command_prefix
        self._rooms, self._answer, self._send = rooms, answer, send
        self._pace = AsyncLimiter(_BURST, _BURST * settings.line_interval)
        self._askers: dict[str, deque[_PendingCommand]] = {}
        self._called = asyncio.Event()

    def recognise(self, text: str, in_private: bool) -> Command | None:
        if self._prefix and (in_private or text.startswith(self._prefix)):
            return parse_command(text.removeprefix(self._prefix))
        return None

    def take(
        self, command: Command, nick: str, account: str | None, room: Room | None, time: datetime
    ) -> None:
        member = self._rooms.fold(nick)
        channels = self._shared(member, command.channel, room)
        if not channels and (search := command.as_plain_search()):
            command, channels = search, self._shared(member, None, room)
        voice = Voice(self._prefix, rows=5, page=8)
        request = Request(command, self._origin, channels, nick, account, time, voice)

        theirs, in_all = self._askers.get(member, ()), sum(map(len, self._askers.values()))
        is_urgent = command.verb == "forgetme" and all(e.request.command != command for e in theirs)
        if (len(theirs) < MAX_EACH and in_all < MAX_IN_ALL) or (is_urgent and in_all < _EVEN_SO):
            self._askers.setdefault(member, deque()).append(_PendingCommand(request))
            self._called.set()

    def dismiss(self, nick: str) -> None:
        """They have quit or changed their nick, and somebody else may take it."""
        for pending in self._askers.get(self._rooms.fold(nick), ()):
            pending.is_orphaned = True

    async def run(self) -> None:
        while True:
            await self._called.wait()
            self._called.clear()
            while self._askers:
                for member, queue in list(self._askers.items()):
                    if not await self._say_a_line(member, queue[0]):
                        queue.popleft()
                    if not queue:
                        del self._askers[member]

    def _shared(self, member: str, named: str | None, here: Room | None) -> dict[str, str]:
        rooms = [self._rooms.get(named)] if named else [here] if here else self._rooms.joined()
        return {room.channel: room.name for room in rooms if room and member in room.members}

    async def _say_a_line(self, member: str, pending: _PendingCommand) -> bool:
        """Whether there is more to say."""
        if pending.lines is None:
            pending.lines = deque(await self._answer(pending.request))
        await self._pace.acquire()
        rooms = [self._rooms.get(title) for title in pending.request.channels.values()]
        if pending.is_orphaned or not all(room and member in room.members for room in rooms):
            return False
        self._send("NOTICE", pending.request.speaker, f":{_one_line(pending.lines.popleft())}")
        return bool(pending.lines)


def _one_line(text: str) -> str:
    line = UNPRINTABLE.sub(" ", text).encode(errors="replace")
    if len(line) <= _MAX_BYTES:
        return line.decode()
    return line[: _MAX_BYTES - 3].decode(errors="ignore") + "…"
