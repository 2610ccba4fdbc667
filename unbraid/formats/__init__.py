"""The readers of chat logs and exports, and their registry."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from unbraid.core.message import Message
from unbraid.formats.reading import Reading
from unbraid.formats.source import Source
from unbraid.registry import Registry


class LogFormat(NamedTuple):
    read: Callable[[Source, Reading], Iterable[Message]]
    #: Says whether a file is in this format, by peeking at it. By default, --format must name it.
    recognise: Callable[[Source], bool] = lambda _: False


FORMATS = Registry[LogFormat](__name__)
