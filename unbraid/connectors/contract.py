"""The interface between the daemon and a connector."""

from collections.abc import Awaitable, Callable, Collection
from datetime import datetime
from typing import Any, NamedTuple, Protocol

from pydantic import Field

from unbraid.config.table import Table
from unbraid.core.command import Request
from unbraid.core.delivery import ChannelInfo, Claim, Delivery, Gap
from unbraid.core.message import Assignment, ChannelKey, Message

#: The answer to a command that failed, whether in the daemon or in a connector.
APOLOGY = "I could not do that just now. Please try again later."
#: A function that returns the bot's reply to a command, as one or more lines.
Answer = Callable[[Request], Awaitable[list[str]]]


class RefusedError(ConnectionError):
    """The server refused our credentials, or we refused its certificate."""


class Inbox(Protocol):
    """A connector gives its messages to the inbox, which stores them."""

    async def put(self, *deliveries: Delivery) -> None:
        """Return once the deliveries are committed. Only then acknowledge them, or read more."""

    def offer(self, message: Message) -> None:
        """Queue a message from a source that cannot pause. A full buffer records a gap instead."""

    def note_gap(self, gap: Gap) -> None: ...


class StoredChat(Protocol):
    """A connector reads stored messages through this, to compare them with a platform's history."""

    async def horizon(self) -> datetime | None:
        """Retention has deleted all messages before this time, and they cannot be stored again."""

    async def channel_infos(self) -> list[ChannelInfo]: ...

    async def between(self, channel: str, lowest: str, highest: str) -> list[Message]:
        """Return the stored messages whose ids sort from `lowest` to `highest`, inclusive."""

    async def last_heard(self, shard: str = "") -> dict[ChannelKey, datetime]:
        """Return the time of the latest message of each channel that has come from a shard."""


class Shards(Protocol):
    """A connector whose source is shared by several daemons claims its part through this."""

    async def claim(self, claim: Claim) -> None: ...

    async def release(self, keeping: Collection[str] = ()) -> None:
        """Stop linking at once, except in the shards that it is `keeping`."""

    def has_claim(self) -> bool:
        """This is false once another daemon is found to have claimed one of our shards."""


class Outbox(Protocol):
    """A connector that publishes final links or events takes them from this."""

    async def unsent(self, limit: int) -> dict[int, Assignment]:
        """Return the oldest assignments that are not marked as sent, by their outbox numbers."""

    async def unsent_events(self, limit: int) -> dict[int, dict[str, Any]]:
        """Like `unsent`, for the JSON of events. There are none unless `publishes_events`."""

    async def mark_sent(self, numbers: Collection[int]) -> None: ...


class Daemon(NamedTuple):
    """What a connector may use. All parts but `answer` wait while the database is unreachable."""

    inbox: Inbox
    answer: Answer
    stored: StoredChat
    shards: Shards
    outbox: Outbox


class Connector:
    #: The connector's name, which is part of the identity of each of its messages.
    origin: str
    #: Whether the connector claims its own shards. If not, the daemon claims the whole origin.
    is_shared = False
    #: Whether the events of its threads and questions go into the outbox, for it to publish.
    publishes_events = False
    #: Whether the server has ever accepted the connector. A refusal before that stops the daemon.
    was_accepted = False

    async def run(self, daemon: Daemon) -> None:
        """Serve one connection, and raise OSError when it is lost. The daemon then calls again.

        Resume from what was acknowledged; a message that is delivered twice is stored once. When
        cancelled, hand over whatever would otherwise be lost before returning.
        """
        raise NotImplementedError

    async def check(self) -> str:
        """Test the connection and describe the result. Take no messages, and disturb no daemon."""
        raise NotImplementedError

    def is_connected(self) -> bool:
        raise NotImplementedError

    def is_listening(self, channel: str) -> bool:
        """Whether a new message would have arrived by now. Only then can silence finalise links."""
        return self.is_connected()

    async def tell(self, asked: Message, lines: list[str]) -> None:
        """Send these lines to the speaker of a message, in private, if the platform can."""


class ConnectorSettings(Table):
    """One table of the settings file. A subclass adds its keys as pydantic fields."""

    name: str | None = Field(None, min_length=1, max_length=200)

    @property
    def origin(self) -> str:
        """Return `name`, or a default if the user set none."""
        raise NotImplementedError

    def connector(self) -> Connector:
        raise NotImplementedError
