"""What the daemon and a live source expect of each other."""

from collections.abc import Collection
from datetime import datetime
from typing import Protocol

from unbraid.core.command import Request
from unbraid.core.delivery import Claim, Delivery, Gap, Listing
from unbraid.core.message import Assignment, Message

#: The answer to a command that failed, whether in the daemon or in a connector.
APOLOGY = "I could not do that just now. Please try again later."


class RefusedError(ConnectionError):
    """The other end turned down our credentials, or we its certificate."""


class Sink(Protocol):
    """The daemon, as one connector sees it. While storage is away, each coroutine waits."""

    async def put(self, *deliveries: Delivery) -> None:
        """Returns once they are committed: acknowledge then, and take in no more until then."""

    def offer(self, message: Message) -> None:
        """For a source that cannot pause. With no room, the message is recorded as a gap."""

    def note_gap(self, gap: Gap) -> None: ...

    async def answer(self, request: Request) -> list[str]:
        """What the bot has to say to a command: one line or more. It never waits for storage."""

    # For a source that catches up from history.

    async def horizon(self) -> datetime | None:
        """What was said before it has been deleted, and will not be stored again."""

    async def listings(self) -> list[Listing]: ...

    async def between(self, channel: str, lowest: str, highest: str) -> list[Message]:
        """The stored messages whose ids sort from one to the other."""

    # For a source that daemons share.

    async def claim(self, claim: Claim) -> None: ...

    async def release(self) -> None: ...

    def has_claim(self) -> bool:
        """False once another daemon turns out to have claimed one of our shards."""

    async def unsent(self, limit: int) -> dict[int, Assignment]:
        """Our oldest final assignments that have not been marked as sent, by ticket."""

    async def mark_sent(self, tickets: Collection[int]) -> None: ...


class Connector(Protocol):
    #: Its name, which is part of the identity of every message that it brings.
    origin: str
    #: Whether it claims shards for itself. If not, the daemon claims the whole origin for it.
    is_shared: bool
    #: Whether the other end has ever let it in, which shows that its settings are right.
    was_accepted: bool

    @property
    def is_connected(self) -> bool: ...

    async def run(self, sink: Sink) -> None:
        """Serve one connection, and raise OSError when it is lost; the daemon then tries again.

        It resumes from what was acknowledged, and may deliver anything twice. When cancelled, it
        hands over whatever would otherwise be lost before it returns.
        """

    async def check(self) -> str:
        """Connect and leave, taking nothing and disturbing no daemon. Says what it found."""

    def is_listening(self, channel: str) -> bool:
        """Whether silence here is real: it is connected, caught up and not paused."""
