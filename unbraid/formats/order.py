"""Detects a log that is sorted newest first, as opposed to one with a few late messages."""

import warnings
from collections.abc import Iterable, Iterator
from datetime import datetime

from unbraid.core.message import Message
from unbraid.formats.source import Source

#: A log is reversed if time goes back this many times before it goes forward in any channel.
_MAX_STEPS_BACK = 2


class OrderCheck:
    def __init__(self) -> None:
        self._latest: dict[str, datetime] | None = {}  # None once the order is known
        self._steps_back = 0

    def proves_reversed(self, message: Message) -> bool:
        """Call this with each message in turn. It returns True at most once."""
        if self._latest is None:
            return False
        before = self._latest.get(message.channel, message.time)
        self._latest[message.channel] = message.time
        self._steps_back += message.time < before
        if message.time > before or self._steps_back == _MAX_STEPS_BACK:
            self._latest = None
        return self._steps_back == _MAX_STEPS_BACK


def warn_if_reversed(source: Source, messages: Iterable[Message]) -> Iterator[Message]:
    """Warn rather than refuse, since JSON may be in order of arrival rather than of time."""
    order = OrderCheck()
    for message in messages:
        if order.proves_reversed(message):
            warnings.warn(
                f"{source.path}: it seems to be newest first, and is threaded in that order; sort "
                "it oldest first",
                stacklevel=1,
            )
        yield message
