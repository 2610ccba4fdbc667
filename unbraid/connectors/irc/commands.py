"""Accepts bot commands on IRC, and answers them within the server's flood limit.

Answers are NOTICEs to the asker alone, which other bots must not answer (RFC 2812, 3.3.2).
"""

import asyncio
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import groupby
from time import monotonic
from typing import NamedTuple

import structlog
from aiolimiter import AsyncLimiter

from unbraid.connectors.contract import Answer
from unbraid.connectors.irc import IrcSettings
from unbraid.connectors.irc.channels import Channel, Channels
from unbraid.core.command import Command, ReplyStyle, Request, parse_command
from unbraid.core.message import UNPRINTABLE, Message

#: How many commands may wait for an answer, per nick and in total. Any more are dropped.
MAX_PER_NICK, MAX_TOTAL = 3, 40
#: A `forgetme` must not be lost when the bot is busy, so it has this higher total limit.
_MAX_URGENT = 1000
_BURST = 4  # servers allow a burst of 5 lines, and one is kept free for a PONG
#: A line's 512 bytes must also hold the asker's nick and the prefix that the server adds.
_MAX_BYTES = 350
#: In seconds. A server that limits new recipients allows one more each minute.
_RESEND_DELAY = 61.0
_MAX_RESENDS = 10
#: In seconds. The server's refusal of a line arrives within this time.
_MAX_REFUSAL_DELAY = 30.0

log = structlog.get_logger()


@dataclass(eq=False)
class _PendingCommand:
    request: Request
    lines: deque[str] | None = None
    #: The asker has gone. The command still runs, as it may be a `forgetme`, but gets no reply.
    is_orphaned: bool = False
    resends: int = 0


class _SentLine(NamedTuple):
    member: str
    time: float
    pending: _PendingCommand
    text: str


class CommandHandler:
    """Sends the waiting answers round-robin, one line for each asker in turn."""

    def __init__(
        self, settings: IrcSettings, channels: Channels, answer: Answer, send: Callable[..., None]
    ) -> None:
        self._origin, self._prefix = settings.origin, settings.command_prefix
        self._channels, self._answer, self._send = channels, answer, send
        self._style = ReplyStyle(self._prefix, rows=5, page=8)
        self._limiter = AsyncLimiter(_BURST, _BURST * settings.line_interval)
        self._askers: dict[str, deque[_PendingCommand]] = {}
        self._has_commands = asyncio.Event()
        self._sent: deque[_SentLine] = deque(maxlen=100)
        self._refused: dict[str, list[_SentLine]] = {}

    def recognise(self, text: str, in_private: bool, our_nick: str) -> Command | None:
        """A command has the prefix, or is addressed to the bot as in "unbraid: help"."""
        (first, _, rest), fold = text.partition(" "), self._channels.fold
        to_us = first.endswith((":", ",")) and fold(first[:-1].lstrip("@")) == fold(our_nick)
        text = rest.strip() if to_us else text
        if self._prefix and (in_private or to_us or text.startswith(self._prefix)):
            return parse_command(text.removeprefix(self._prefix))
        return None

    def tell(self, asked: Message, lines: list[str]) -> None:
        """Queue lines that answer no command. Like an answer, they go only to a present member."""
        here, member = self._channels.get(asked.channel), self._channels.fold(asked.speaker)
        channels = self._allowed_channels(member, None, here) if here else {}
        if channels and self._prefix:
            who = asked.speaker, asked.account, asked.time
            request = Request(Command("similar"), self._origin, channels, *who, self._style)
            self._queue(member, _PendingCommand(request, deque(lines)))

    def take(
        self, command: Command, nick: str, account: str | None, here: Channel | None, time: datetime
    ) -> None:
        member = self._channels.fold(nick)
        channels = self._allowed_channels(member, command.channel, here)
        if not channels and (search := command.as_plain_search()):
            command, channels = search, self._allowed_channels(member, None, here)
        request = Request(command, self._origin, channels, nick, account, time, self._style)
        self._queue(member, _PendingCommand(request))

    def drop_answers(self, nick: str) -> None:
        """Send no more answers to a nick that was given up, since somebody else may take it."""
        member = self._channels.fold(nick)
        sent = (
            e.pending for e in (*self._sent, *self._refused.get(member, ())) if e.member == member
        )
        for pending in (*self._askers.get(member, ()), *sent):
            pending.is_orphaned = True

    def send_again_later(self, nick: str) -> None:
        """The server dropped a line to this nick. Refusals come in the order of the lines."""
        member, since = self._channels.fold(nick), monotonic() - _MAX_REFUSAL_DELAY
        if line := next((e for e in self._sent if e.member == member and e.time > since), None):
            self._sent.remove(line)
            if member not in self._refused:
                asyncio.get_running_loop().call_later(_RESEND_DELAY, self._resend, member)
                log.warning("an answer was refused", origin=self._origin, reason="too many targets")
            self._refused.setdefault(member, []).append(line)

    async def run(self) -> None:
        while True:
            await self._has_commands.wait()
            self._has_commands.clear()
            while self._askers:
                for member, queue in list(self._askers.items()):
                    if not await self._send_line(member, queue[0]):
                        queue.popleft()
                    if not queue:
                        del self._askers[member]

    def _queue(self, member: str, pending: _PendingCommand) -> None:
        queue, total = self._askers.get(member, ()), sum(map(len, self._askers.values()))
        command = pending.request.command
        is_urgent = command.verb == "forgetme" and all(e.request.command != command for e in queue)
        if (len(queue) < MAX_PER_NICK and total < MAX_TOTAL) or (is_urgent and total < _MAX_URGENT):
            self._askers.setdefault(member, deque()).append(pending)
            self._has_commands.set()

    def _resend(self, member: str) -> None:
        for old, lines in groupby(self._refused.pop(member), lambda line: line.pending):
            if old.resends < _MAX_RESENDS:
                again = replace(old, lines=deque(e.text for e in lines), resends=old.resends + 1)
                self._askers.setdefault(member, deque()).append(again)
                self._has_commands.set()
            else:
                log.warning("cannot answer", origin=self._origin, reason="too many targets")

    def _allowed_channels(
        self, member: str, named: str | None, here: Channel | None
    ) -> dict[str, str]:
        """Return the channels that a command may read: only those that the asker is in."""
        channels = self._channels
        wanted = [channels.get(named)] if named else [here] if here else channels.joined()
        return {each.id: each.name for each in wanted if each and member in each.members}

    async def _send_line(self, member: str, pending: _PendingCommand) -> bool:
        """Send the next line of an answer, and return whether any lines remain."""
        if pending.lines is None:
            pending.lines = deque(await self._answer(pending.request))
        await self._limiter.acquire()
        quoted = [self._channels.get(title) for title in pending.request.channels.values()]
        if pending.is_orphaned or not all(each and member in each.members for each in quoted):
            return False
        text = pending.lines.popleft()
        self._sent.append(_SentLine(member, monotonic(), pending, text))
        self._send("NOTICE", pending.request.speaker, f":{_one_line(text)}")
        return bool(pending.lines)


def _one_line(text: str) -> str:
    line = UNPRINTABLE.sub(" ", text).encode(errors="replace")
    if len(line) <= _MAX_BYTES:
        return line.decode()
    return line[: _MAX_BYTES - 3].decode(errors="ignore") + "…"
