"""What the daemon and a live source expect of each other."""

from typing import Protocol

from unbraid.core.gap import Gap
from unbraid.core.message import Message


class RefusedError(ConnectionError):
    """The other end turned down our credentials, or we its certificate."""


class Sink(Protocol):
    """Where a connector puts what it hears."""

    def offer(self, message: Message) -> None:
        """From a source that cannot pause. With no room, the message is recorded as a gap."""

    def note_gap(self, gap: Gap) -> None: ...


class Connector(Protocol):
    @property
    def origin(self) -> str:
        """Its name, which is part of the identity of every message that it brings."""

    @property
    def was_accepted(self) -> bool:
        """Whether the other end has ever let it in, which shows that its settings are right."""

    async def run(self, sink: Sink) -> None:
        """Serve one connection, and raise OSError when it is lost; the daemon then tries again.

        When cancelled, it hands over whatever is still on its way before it returns.
        """

    def is_listening(self, channel: str) -> bool:
        """Whether silence here is real: it is connected, caught up and not paused."""
