"""What a live source hands over to be stored."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from unbraid.core.message import ChannelKey, Message

#: The `stamp` of a deletion, which no edit can follow.
DELETED = 1e18


@dataclass(frozen=True, slots=True)
class Gap:
    """A stretch of a channel that was not heard. With no `start`, from its last stored message."""

    key: ChannelKey
    start: datetime | None
    end: datetime
    reason: str


class Edit(NamedTuple):
    """New text for a stored message. Edits arrive in any order, and the highest stamp wins."""

    channel: str
    id: str
    text: str
    stamp: float


class Reject(NamedTuple):
    """A payload that is no message. `place` tells it from every other of its origin."""

    place: str
    reason: str
    payload: bytes


class Listing(NamedTuple):
    """What a platform says of a channel, and where the connector's own record of it begins."""

    channel: str
    title: str | None
    bookmark: str


@dataclass(slots=True)
class Delivery:
    """Stored whole or not at all."""

    origin: str
    #: The part of the origin that it came through, if several daemons can share the origin.
    shard: str = ""
    messages: list[Message] = field(default_factory=list)
    edits: list[Edit] = field(default_factory=list)
    rejects: list[Reject] = field(default_factory=list)
    listings: list[Listing] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.messages) + len(self.edits) + len(self.rejects) + len(self.listings)

    def add(self, item: Message | Reject) -> None:
        if isinstance(item, Message):
            self.messages.append(item)
        else:
            self.rejects.append(item)


class Claim(NamedTuple):
    """The shards of an origin that one daemon is to decide. By default, the whole of it."""

    origin: str
    ours: frozenset[str] = frozenset([""])
    #: All that the origin has now. A channel of any other moves to the next shard that brings it.
    existing: frozenset[str] = frozenset([""])
    #: Whether its final assignments are to be sent out.
    publishing: bool = False
