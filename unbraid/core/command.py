"""What somebody asks of the bot."""

import re
from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

_COMMAND = re.compile(
    r"(?P<verb>threads?|open|catchup|search|forgetme|help)"
    r"(?:\s+(?P<channel>[#&]\S*[^\s\d]\S*|[#&]\d+(?=\s)))?(?:\s+(?P<rest>.*))?",
    re.IGNORECASE | re.DOTALL,
)
_NUMBER = re.compile(r"[#\[]?([0-9]{1,15})\]?")


class Command(NamedTuple):
    verb: str
    channel: str | None = None
    #: The message to read from, or where a list goes on.
    number: int | None = None
    words: str = ""

    def as_plain_search(self) -> "Command | None":
        """`search #include` is one, if the asker is in no channel of that name."""
        if self.verb == "search" and self.channel:
            return Command("search", words=f"{self.channel} {self.words}")
        return None


class Voice(NamedTuple):
    """How the bot speaks on a platform."""

    #: What comes before a verb.
    prefix: str
    #: The most entries in a list, and messages of a thread, in one answer.
    rows: int
    page: int


class Request(NamedTuple):
    command: Command
    origin: str
    #: Those that it may be about, with their titles. The asker is a member of each.
    channels: Mapping[str, str]
    speaker: str
    #: Who the platform vouches that they are, if it does.
    account: str | None
    time: datetime
    voice: Voice
    #: In place of the command's number.
    message_id: str | None = None


def parse_command(text: str) -> Command | None:
    """None for "open the kiln", say, which is chat, or is meant for another bot."""
    if not (parts := _COMMAND.fullmatch(text.strip()[:500])):
        return None
    command, rest = Command(parts["verb"].lower(), parts["channel"]), parts["rest"] or ""
    if command.verb == "search":
        return command._replace(words=rest)
    if command.verb == "forgetme":  # it cannot be undone, so anything more only gets the help
        return Command("help") if rest or command.channel else command
    if command.verb != "help" and (number := _NUMBER.fullmatch(rest)):
        return command._replace(number=int(number[1]))
    return None if rest else command
