"""The types in which a connector hands chat to the daemon to be stored."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from unbraid.core.message import ChannelKey, Message

#: The highest `stamp`. A deleted or erased message gets it, so that no edit restores its text.
LAST_STAMP = 1e18


@dataclass(frozen=True, slots=True)
class Gap:
    """A period in which a channel was not heard. `start=None` means its last stored message."""

    key: ChannelKey
    start: datetime | None
    end: datetime
    reason: str


class Edit(NamedTuple):
    """New text for a stored message. Edits arrive in any order, and the highest stamp wins."""

    channel: str
    id: str
    text: str
    #: When the platform says that the edit was made, in seconds since the epoch.
    stamp: float


class Reject(NamedTuple):
    """A payload that is not a valid message. `place` identifies it within its origin."""

    place: str
    reason: str
    payload: bytes


class ChannelInfo(NamedTuple):
    """A channel's title, and the place in its history from which the connector has recorded it."""

    channel: str
    title: str | None
    bookmark: str


@dataclass(slots=True)
class Delivery:
    """A batch from one connector. One transaction stores all of it, or none."""

    origin: str
    #: The shard that the batch came from, if several daemons can share the origin.
    shard: str = ""
    messages: list[Message] = field(default_factory=list)
    edits: list[Edit] = field(default_factory=list)
    rejects: list[Reject] = field(default_factory=list)
    channel_infos: list[ChannelInfo] = field(default_factory=list)
    #: Whether each sender sets its own times, unlike on a platform, so that some may be wrong.
    has_senders_times: bool = False

    def __len__(self) -> int:
        return len(self.messages) + len(self.edits) + len(self.rejects) + len(self.channel_infos)

    def add(self, item: Message | Reject) -> None:
        if isinstance(item, Message):
            self.messages.append(item)
        else:
            self.rejects.append(item)


class Claim(NamedTuple):
    """The shards of an origin that one daemon is to link. The default is the whole origin."""

    origin: str
    ours: frozenset[str] = frozenset([""])
    #: Every current shard. A channel whose shard has gone moves to the next that delivers it.
    existing: frozenset[str] = frozenset([""])
    #: Whether final assignments go into the outbox, to be published.
    publishing: bool = False
