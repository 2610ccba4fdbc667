"""What goes into the core, and what comes out."""

import re
from datetime import UTC, datetime
from enum import StrEnum
from typing import Literal, NamedTuple, Self

from msgspec import Struct, structs

from unbraid.core.errors import InputError

Kind = Literal["message", "action", "system"]

#: What `decided_by` says when no model did.
PLATFORM, PERSON = "platform", "person"

#: In characters: a channel, an id, a speaker or an origin; and a text.
MAX_NAME = 200
MAX_TEXT = 100_000
#: Control codes, line separators, and the marks that reorder text.
UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def iso(time: datetime) -> str:
    return time.astimezone(UTC).isoformat().replace("+00:00", "Z")


class ChannelKey(NamedTuple):
    """Two sources can both have a #help, so a channel is known by its origin too."""

    origin: str
    channel: str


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
    #: Said inside one of the platform's own threads, out of the channel's sight.
    in_thread: bool = False
    #: Who the platform vouches that the speaker is: an IRC services account, or a Slack user's id.
    account: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.time, datetime):
            raise InputError(f"a Message's time must be a datetime, not {self.time!r:.60}")
        if self.time.tzinfo is None:
            structs.force_setattr(self, "time", self.time.replace(tzinfo=UTC))

    @property
    def key(self) -> ChannelKey:
        return tuple.__new__(ChannelKey, (self.origin, self.channel))  # in half the time

    @property
    def is_erased(self) -> bool:
        return not (self.speaker or self.text)


class Stage(StrEnum):
    """How far a message's link has come. It never goes back."""

    RECEIVED = "received"  # stored, and not yet shown to the core
    GUESSED = "guessed"  # the same, but with a link for now: the core awaits a slow scorer
    PROVISIONAL = "provisional"  # the core's first link
    SETTLED = "settled"  # the parent is fixed; the thread still follows the parent's
    FINAL = "final"


#: The stages of a message that the core has not been shown.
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
    #: Why, if an LLM decided it. It is no more to be trusted than the chat that it may quote.
    reason: str | None = None

    @classmethod
    def pending(cls, message: Message) -> Self:
        """What stands for a message until the core has seen it."""
        return cls(message, None, message.id, 0.0, "pending", Stage.RECEIVED, 0.0)

    @property
    def final(self) -> bool:
        return self.stage is Stage.FINAL

    def to_dict(self) -> dict[str, object]:
        """The assignment as it is written in JSON."""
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
