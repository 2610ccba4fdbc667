"""The options for reading a log, and the state that carries over from one file to the next."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from typing import Any

from unbraid.formats.clock import EPOCH, Clock
from unbraid.formats.skipped import Skipped

#: The prefix of the origin that is generated for a log that states none.
LOG_ORIGIN = "log-"
#: In an import, the id of a message whose log gives it none starts with this.
NO_ID = "line:"


@dataclass(frozen=True)
class Options:
    """The user's options for reading logs."""

    format: str | None = None
    #: A regular expression for a line, with the groups `speaker`, `text` and perhaps `time`.
    pattern: str | None = None
    #: A format for `strptime`.
    time_format: str | None = None
    #: The CSV heading for each field whose column has an unusual one.
    columns: Mapping[str, str] = field(default_factory=dict)
    #: The case-folded nicks of bridge bots.
    relays: frozenset[str] = frozenset()
    #: The zone of the times that state none. By default it is UTC.
    zone: tzinfo | None = None
    #: Whether the log is added to a named channel, where a line's number cannot be its id.
    is_import: bool = False


@dataclass
class Reading:
    options: Options
    channel: str
    #: The date in the current file's path, and the prefix of the ids of its messages.
    day: datetime = EPOCH
    prefix: str = ""
    origin: str = ""
    #: For a Slack export, this returns the content of users.json.
    users: Callable[[], Any] = list
    skipped: Skipped = field(default_factory=Skipped)

    def clock(self) -> Clock:
        return Clock(self.day, self.options.time_format, self.options.zone)

    def identify(self, *content: object) -> str:
        """Derive the origin from the log's first content, so that it is stable as the log grows."""
        self.origin = self.origin or LOG_ORIGIN + fingerprint(*content)
        return self.origin


def fingerprint(*things: object) -> str:
    return hashlib.sha256(repr(things).encode()).hexdigest()[:12]
