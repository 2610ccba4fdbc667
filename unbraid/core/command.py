"""The bot's commands, and how they are parsed from chat."""

import re
from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from unbraid.core.message import Message

_COMMAND = re.compile(
    r"(?P<verb>threads?|open|catchup|search|similar|forgetme|optin|help"
    r"|solved|answered|reopen|noquestion|unmark)"
    r"(?:\s+(?P<channel>[#&]\S*[^\s\d]\S*|[#&]\d+(?=\s)))?(?:\s+(?P<rest>.*))?",
    re.IGNORECASE | re.DOTALL,
)
_NUMBER = r"[#\[]?([0-9]{1,15})\]?"
_NUMBERS = re.compile(rf"{_NUMBER}(?:\s+{_NUMBER})?")
#: These commands change what is logged about the asker, and read no channel.
PRIVACY_VERBS = ("forgetme", "optin")


class Command(NamedTuple):
    verb: str
    channel: str | None = None
    #: The message number to start reading from, or the place from which a list continues.
    number: int | None = None
    words: str = ""
    #: The number of the message that answers, in `solved` and `answered`.
    answer: int | None = None

    def as_plain_search(self) -> "Command | None":
        """Read `search #include` as plain words, for an asker who is in no channel of that name."""
        if self.verb in ("search", "similar") and self.channel:
            return Command(self.verb, words=f"{self.channel} {self.words}")
        return None


class ReplyStyle(NamedTuple):
    """The bot's command prefix and size limits on one platform."""

    prefix: str
    #: The most entries of a list that one answer shows.
    rows: int
    #: The most messages of a thread that one answer shows.
    page: int


class Request(NamedTuple):
    command: Command
    origin: str
    #: The channels that the command may read, with their titles. The asker is a member of each.
    channels: Mapping[str, str]
    speaker: str
    account: str | None
    time: datetime
    style: ReplyStyle
    #: The platform's id of the message to read, given instead of `command.number`.
    message_id: str | None = None

    def asker(self, channel: str = "") -> Message:
        """Return an empty message from the asker, to compare with those that are stored."""
        return Message(
            channel, "", self.speaker, "", self.time, origin=self.origin, account=self.account
        )


def parse_command(text: str) -> Command | None:
    """Return None for text such as "open the kiln", which is chat or is meant for another bot."""
    if not (parts := _COMMAND.fullmatch(text.strip()[:500])):
        return None
    command, rest = Command(parts["verb"].lower(), parts["channel"]), parts["rest"] or ""
    if command.verb in ("search", "similar"):
        return command._replace(words=rest)
    if command.verb in PRIVACY_VERBS:  # An erasure cannot be undone, so extra words get the help.
        return Command("help") if rest or command.channel else command
    if command.verb != "help" and (numbers := _NUMBERS.fullmatch(rest)):
        if not numbers[2]:
            return command._replace(number=int(numbers[1]))
        if command.verb in ("solved", "answered"):
            return command._replace(number=int(numbers[1]), answer=int(numbers[2]))
    return None if rest else command
