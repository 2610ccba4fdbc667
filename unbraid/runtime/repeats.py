"""Finds out whether a replay has stored chat that the database had under another name.

It keeps a few lines from each hour, and looks for them all in one query at the end.
"""

import math
import warnings
from collections import Counter
from datetime import datetime
from typing import TYPE_CHECKING
from zlib import crc32

from unbraid.core.message import ChannelKey, Message
from unbraid.questions.speech import is_spoken

if TYPE_CHECKING:  # Every replay imports this module, and SQLAlchemy is slow to import.
    from unbraid.storage.database import Database

#: Of the _LINES that are kept from an hour, _ENOUGH must be stored, since people cross-post too.
_LINES, _ENOUGH = 5, 3
#: Repeats that are spread over many hours must be this share of the lines, or they may be chance.
_SHARE = 0.25
_MAX_HOURS, _MAX_TEXT = 4000, 1000
#: An announcement is in every channel, and a bot's line in every hour. Comparing all their places
#: with all their stored copies would take quadratic time, so only this many places are used.
_MAX_PLACES = 5
_MAX_WARNINGS = 5


class RepeatCheck:
    def __init__(self) -> None:
        self._hours: dict[tuple[ChannelKey, int], list[Message]] = {}
        self._every = 1

    def add(self, message: Message) -> None:
        hour = int(message.time.timestamp() // 3600)
        if (
            self._is_kept(message.key, hour)
            and is_spoken(message)
            and len(message.text) < _MAX_TEXT
        ):
            lines = self._hours.setdefault((message.key, hour), [])
            if len(lines) < _LINES:
                lines.append(message)
            if len(self._hours) > _MAX_HOURS:
                self._every *= 2
                self._hours = {at: its for at, its in self._hours.items() if self._is_kept(*at)}

    def warn(self, database: "Database") -> None:
        for new, other in self._repeats(database)[:_MAX_WARNINGS]:
            warnings.warn(
                f"{new.channel} of {new.origin} repeats chat that is stored as {other.channel} of "
                f"{other.origin}; to store it once, use 'unbraid channels drop', and replay with "
                "the --origin and --channel to keep",
                stacklevel=1,
            )

    def _repeats(self, database: "Database") -> list[tuple[ChannelKey, ChannelKey]]:
        """Return pairs of a new channel and another that has the same chat."""
        from unbraid.storage import queries

        places: dict[tuple[str, str], list[tuple[ChannelKey, int, datetime]]] = {}
        sampled: Counter[ChannelKey] = Counter()
        for (key, hour), lines in self._hours.items():
            sampled[key] += len(lines)
            for line in lines:
                if len(same := places.setdefault((line.speaker, line.text), [])) < _MAX_PLACES:
                    same.append((key, hour, line.time))
        found: dict[tuple[ChannelKey, ChannelKey, int], set[tuple[str, datetime]]] = {}
        for stored in queries.with_texts(database, {text for _, text in places}):
            for key, hour, time in places.get((stored.speaker, stored.text), ()):
                if key != stored.key and _may_be_one_moment(time, stored.time):
                    found.setdefault((key, stored.key, hour), set()).add((stored.text, time))
        # In a quiet channel no hour has enough lines, so the hours that are wholly stored add up.
        whole_hours = {
            (key, hour)
            for (key, _, hour), lines_found in found.items()
            if len(lines_found) >= len(self._hours[key, hour])
        }
        whole = Counter(line.key for at in whole_hours for line in self._hours[at])
        pairs: dict[frozenset[ChannelKey], tuple[ChannelKey, ChannelKey]] = {}
        enough = min(_ENOUGH, sampled.total())
        for (key, other, _), lines_found in found.items():
            if len(lines_found) >= enough or whole[key] >= max(enough, sampled[key] * _SHARE):
                pairs.setdefault(frozenset([key, other]), (key, other))
        return list(pairs.values())

    def _is_kept(self, key: ChannelKey, hour: int) -> bool:
        return self._every == 1 or crc32(f"{key}{hour}".encode()) % self._every == 0


def is_zone_offset(seconds: float) -> bool:
    """Whether two times this far apart could be one moment. Zones differ by quarters of an hour."""
    from unbraid.runtime.overlap import SPAN, TOLERANCE

    return abs(seconds) <= SPAN and abs(math.remainder(seconds, 900)) <= TOLERANCE


def _may_be_one_moment(one: datetime, other: datetime) -> bool:
    """A log that gives no date has its times in 1970."""
    seconds = (one - other).total_seconds()
    return is_zone_offset(seconds % 3600 if 1970 in (one.year, other.year) else seconds)
