"""Messages, which go into the core, and assignments, which come out of it."""

import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from enum import StrEnum
from typing import Literal, NamedTuple, Self
from unicodedata import normalize

from msgspec import Struct, structs

from unbraid.core.errors import InputError
from unbraid.core.values import plain_value

Kind = Literal["message", "action", "system"]

#: The values of `decided_by` for a stated reply and for a correction.
PLATFORM, PERSON = "platform", "person"

#: The most characters in a name (a channel, an id, a speaker or an origin), and in a text.
MAX_NAME = 200
MAX_TEXT = 100_000
#: Control codes, line separators, and the marks that reorder text.
UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def iso(time: datetime) -> str:
    return time.astimezone(UTC).isoformat().replace("+00:00", "Z")


def as_utc(time: datetime) -> datetime:
    """Take a time with no zone as UTC, and refuse one that is too extreme to calculate with."""
    if not 1000 <= time.year <= 9000:
        raise InputError("the year must be from 1000 to 9000")
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


class ChannelKey(NamedTuple):
    """Identifies a channel. The origin is needed because two origins can both have a #help."""

    origin: str
    channel: str


def composed(name: str) -> str:
    """Return one form for names that look the same: ë is one character, or an e and an accent."""
    return normalize("NFC", name)


def fold(name: str) -> str:
    """Return the form in which names are compared, whatever their case and their Unicode form.

    This is the canonical caseless match of the Unicode Standard, D145. Opt-outs are stored so.
    """
    return name.lower() if name.isascii() else composed(normalize("NFD", name).casefold())


def loose_name(name: str) -> str:
    """Return the form in which channels' names are compared: folded, and without the #."""
    return fold(name).lstrip("#")


def called(name: str, titles: Mapping[ChannelKey, str]) -> list[ChannelKey]:
    """Return the channels with this name. If none has it, ignore case and #, and try titles."""
    name, loose = composed(name), loose_name(name)
    return [key for key in titles if composed(key.channel) == name] or [
        key for key, title in titles.items() if loose in map(loose_name, (key.channel, title))
    ]


def prefer_exact(name: str, keys: list[ChannelKey]) -> list[ChannelKey]:
    """Where only one channel will do, choose between the Unicode forms of its name."""
    return [key for key in keys if key.channel == name] or keys


class Spellings:
    """Keeps a channel whole if its name comes in two Unicode forms, by using the first for both."""

    def __init__(self, stored: Iterable[ChannelKey] = ()) -> None:
        self._stored = set(stored)  # An older release may have stored both forms.
        self._first = {(key.origin, composed(key.channel)): key for key in sorted(self._stored)}

    def __call__(self, key: ChannelKey) -> ChannelKey:
        if key.channel.isascii() or key in self._stored:
            return key
        return self._first.setdefault((key.origin, composed(key.channel)), key)


class Message(Struct, frozen=True, array_like=True, gc=False):
    """One line of chat, known by (origin, channel, id). A time with no zone is UTC.

    An action or a system line reads as its speaker followed by its text: "waves",
    "has joined #help", "is now known as bo".
    """

    channel: str
    id: str
    speaker: str
    text: str
    time: datetime
    kind: Kind = "message"
    reply_to: str | None = None
    origin: str = ""
    #: Whether it was said inside a native thread, where the rest of the channel does not see it.
    in_thread: bool = False
    #: The identity that the platform vouches for: an IRC services account, or a Slack user id.
    account: str | None = None

    def __post_init__(self) -> None:
        if type(self.time) is not datetime:
            if not isinstance(time := plain_value(self.time), datetime):
                raise InputError(f"a Message's time must be a datetime, not {self.time!r:.60}")
            structs.force_setattr(self, "time", time)
        if self.time.tzinfo is None:
            structs.force_setattr(self, "time", self.time.replace(tzinfo=UTC))

    @property
    def key(self) -> ChannelKey:
        return tuple.__new__(ChannelKey, (self.origin, self.channel))  # Twice as fast as a call.

    @property
    def is_erased(self) -> bool:
        """An erased message has no speaker and no text. A deleted one keeps its speaker."""
        return not (self.speaker or self.text)


class Stage(StrEnum):
    """How far a message's link has come. It never goes back."""

    RECEIVED = "received"  # The message is stored, and the core has not seen it yet.
    GUESSED = "guessed"  # It has a temporary link, while its channel waits for a slow scorer.
    PROVISIONAL = "provisional"  # The core has linked it, and may still change the link.
    SETTLED = "settled"  # Its parent is fixed, but its thread still follows the parent's.
    FINAL = "final"  # Its thread is fixed too.


#: The stages of a message that the core has not seen yet.
UNSEEN = (Stage.RECEIVED, Stage.GUESSED)


class Assignment(Struct, frozen=True, array_like=True, gc=False):
    """A message with its link. `parent` is None when it starts a thread."""

    message: Message
    parent: str | None
    thread: str
    confidence: float
    decided_by: str
    stage: Stage
    #: The channel's clock when the message arrived, in seconds since the epoch.
    clock: float
    revision: int = 0
    #: An LLM's explanation of the link. It may quote chat, so treat it as untrusted text.
    reason: str | None = None

    @classmethod
    def pending(cls, message: Message) -> Self:
        """Make the placeholder that a message has until the core has seen it."""
        return cls(message, None, message.id, 0.0, "pending", Stage.RECEIVED, 0.0)

    @property
    def final(self) -> bool:
        return self.stage is Stage.FINAL

    def to_dict(self) -> dict[str, object]:
        """Return the fields of the assignment's JSON form."""
        message = self.message
        fields: dict[str, object] = {
            "origin": message.origin,
            "channel": message.channel,
            "id": message.id,
            "speaker": message.speaker,
            "text": message.text,
            "time": iso(message.time),
            "kind": message.kind,
        }
        if message.reply_to is not None:
            fields["reply_to"] = message.reply_to
        if message.in_thread:
            fields["in_thread"] = True
        fields |= {
            "parent": self.parent,
            "thread": self.thread,
            "confidence": self.confidence,
            "decided_by": self.decided_by,
            "revision": self.revision,
            "final": self.final,
        }
        if self.reason is not None:
            fields["reason"] = self.reason
        return fields


class StoredMessage(NamedTuple):
    """A stored assignment, with the number by which people refer to it."""

    number: int
    link: Assignment

    @property
    def message(self) -> Message:
        return self.link.message

    def to_dict(self) -> dict[str, object]:
        return {"number": self.number} | self.link.to_dict()
