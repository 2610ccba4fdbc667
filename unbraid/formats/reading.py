"""What the reading of one log needs to know, and to carry from one of its files to the next."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from unbraid.formats.clock import EPOCH

#: What an origin starts with when the log states none.
LOG_ORIGIN = "log-"


@dataclass(frozen=True)
class Options:
    """What the user has said of their logs."""

    format: str | None = None
    #: A regular expression for a line, with the groups `speaker`, `text` and perhaps `time`.
    pattern: str | None = None
    #: For `strptime`.
    time_format: str | None = None
    #: The heading of a CSV file's column, for each field that is not known by its own.
    columns: Mapping[str, str] = field(default_factory=dict)
    #: Case-folded.
    relays: frozenset[str] = frozenset()


@dataclass
class Reading:
    options: Options
    channel: str
    #: Of the file in hand: the date in its path, and what its line numbers follow in an id.
    day: datetime = EPOCH
    prefix: str = ""
    origin: str = ""
    #: For a Slack export, what its users.json holds.
    users: Callable[[], Any] = list

    def identify(self, *opening: object) -> str:
        """A log's origin follows from how its first file opens, so it stays as the log grows."""
        self.origin = self.origin or LOG_ORIGIN + fingerprint(*opening)
        return self.origin


def fingerprint(*things: object) -> str:
    return hashlib.sha256(repr(things).encode()).hexdigest()[:12]
