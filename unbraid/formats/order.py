"""Telling a log that is upside down from one with a few late messages."""

import warnings
from collections.abc import Iterable, Iterator
from datetime import datetime

from unbraid.core.message import Message
from unbraid.formats.source import Source

#: It is upside down if its channels' times run back so often, before one ever runs on.
_BACKWARDS = 2


class Order:
    def __init__(self) -> None:
        self._latest: dict[str, datetime] | None = {}  # None once it is known
        self._steps_back = 0

    def proves_reversed(self, message: Message) -> bool:
        """Give it each message in turn. It says yes at most once."""
        if self._latest is None:
            return False
        before = self._latest.get(message.channel, message.time)
        self._latest[message.channel] = message.time
        self._steps_back += message.time < before
        if message.time > before or self._steps_back == _BACKWARDS:
            self._latest = None
        return self._steps_back == _BACKWARDS


def warn_if_reversed(source: Source, messages: Iterable[Message]) -> Iterator[Message]:
    """Only a warning, as JSON may be in order of arrival."""
    order = Order()
    for message in messages:
        if order.proves_reversed(message):
            warnings.warn(
                f"{source.path}: it seems to be newest first, and is threaded in that order; sort "
                "it oldest first",
                stacklevel=1,
            )
        yield message
