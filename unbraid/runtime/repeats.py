"""Finds out whether a replay has stored chat that the database had under another name.

It keeps a few lines from each hour, and looks for them all in one query at the end.
"""

import math
import warnings
from collections import Counter
from datetime import datetime
from itertools import chain
from typing import TYPE_CHECKING
from zlib import crc32

from unbraid.core.message import ChannelKey, Message
from unbraid.questions.speech import is_spoken

if TYPE_CHECKING:  # Every replay imports this module, and SQLAlchemy is slow to import.
    from unbraid.storage.database import Database

#: Of the _LINES that are kept from an hour, _ENOUGH must be stored, and not all be one person's,
#: since people cross-post too.
_LINES, _ENOUGH = 5, 3
#: Repeats that are spread over many hours must be this share of the lines, or they may be chance.
_SHARE = 0.25
_MAX_HOURS, _MAX_TEXT = 4000, 1000
#: An announcement is in every channel, and a bot's line in every hour. Comparing all their places
#: with all their stored copies would take quadratic time, so only this many places are used.
_MAX_PLACES = 5
_MAX_WARNINGS = 5

_Hour = tuple[ChannelKey, int]
#: For an hour of a new channel, and another channel, the hour's lines that the other one has.
_Found = dict[tuple[_Hour, ChannelKey], set[Message]]


class RepeatCheck:
    def __init__(self) -> None:
        self._hours: dict[_Hour, list[Message]] = {}
        self._every = 1

    def add(self, message: Message) -> None:
        hour = _hour_of(message)
        if self._is_kept(*hour) and is_spoken(message) and len(message.text) < _MAX_TEXT:
            lines = self._hours.setdefault(hour, [])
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
        """Pair each new channel that repeats stored chat with the channel that has most of it."""
        from unbraid.storage import queries

        places: dict[tuple[str, str], list[Message]] = {}
        for line in chain.from_iterable(self._hours.values()):
            if len(same := places.setdefault((line.speaker, line.text), [])) < _MAX_PLACES:
                same.append(line)
        found: _Found = {}
        for stored in queries.with_texts(database, {text for _, text in places}):
            for line in places.get((stored.speaker, stored.text), ()):
                if line.key != stored.key and _may_be_one_moment(line.time, stored.time):
                    found.setdefault((_hour_of(line), stored.key), set()).add(line)
        shared: Counter[tuple[ChannelKey, ChannelKey]] = Counter()
        for ((key, _), other), lines in found.items():
            shared[key, other] += len(lines)
        unpaired = _repeating([*chain.from_iterable(places.values())], found)
        pairs: dict[frozenset[ChannelKey], tuple[ChannelKey, ChannelKey]] = {}
        for (key, other), _ in shared.most_common():
            if key in unpaired:
                unpaired.remove(key)
                pairs.setdefault(frozenset([key, other]), (key, other))
        return list(pairs.values())

    def _is_kept(self, key: ChannelKey, hour: int) -> bool:
        return self._every == 1 or crc32(f"{key}{hour}".encode()) % self._every == 0


def _repeating(sample: list[Message], found: _Found) -> set[ChannelKey]:
    """Return the new channels of which too much was found for it to be chance."""
    busy = {
        key
        for ((key, _), _), lines in found.items()
        if len(lines) >= _ENOUGH and len({line.speaker for line in lines}) > 1
    }
    # In a quiet channel no hour has enough lines, so the hours that are wholly stored add up.
    in_hour, in_channel = Counter(map(_hour_of, sample)), Counter(line.key for line in sample)
    whole_hours = {hour for (hour, _), lines in found.items() if len(lines) == in_hour[hour]}
    whole = Counter(line.key for line in sample if _hour_of(line) in whole_hours)
    enough = min(_ENOUGH, len(sample))
    return busy | {key for key in whole if whole[key] >= max(enough, in_channel[key] * _SHARE)}


def _hour_of(message: Message) -> _Hour:
    return message.key, int(message.time.timestamp() // 3600)


def is_zone_offset(seconds: float) -> bool:
    """Whether two times this far apart could be one moment. Zones differ by quarters of an hour."""
    from unbraid.runtime.overlap import SPAN, TOLERANCE

    return abs(seconds) <= SPAN and abs(math.remainder(seconds, 900)) <= TOLERANCE


def _may_be_one_moment(one: datetime, other: datetime) -> bool:
    """A log that gives no date has its times in 1970."""
    seconds = (one - other).total_seconds()
    return is_zone_offset(seconds % 3600 if 1970 in (one.year, other.year) else seconds)
