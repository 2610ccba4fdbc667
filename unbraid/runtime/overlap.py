"""Follows a log through a channel's stored history, to find which of its lines are stored.

A log and a bot give one message different ids, and times that differ a little. So a line is
matched by its speaker and text, and by its time. Each stored message matches only one line.
"""

import math
from bisect import bisect_left, insort
from collections import deque
from collections.abc import Container, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from operator import attrgetter

from unbraid.core.errors import InputError
from unbraid.core.message import ChannelKey, Message
from unbraid.questions.speech import is_spoken
from unbraid.storage import queries
from unbraid.storage.database import Database

#: Times agree within this many seconds, since a log may drop the seconds and clocks differ.
TOLERANCE = 120
#: Stored messages are held for this many seconds each way, which covers every time zone.
SPAN = 15 * 3600
#: A log is in another time zone if this many lines in a row are stored at the same offset.
_ZONE_LINES = 4
_ZONE_STEP, _MIN_DISTINCT_TEXT, _PAGE = 900, 15, 1000
_Content = tuple[str, str | None]
_time = attrgetter("time")


@dataclass(slots=True, eq=False)
class _Stored:
    id: str
    content: _Content
    time: float
    clock: float
    is_passed: bool = False


class Overlap:
    def __init__(self, database: Database, key: ChannelKey, start: datetime, is_live: bool) -> None:
        self._database, self._key, self._is_live = database, key, is_live
        #: The latest time in the log so far, in seconds since the epoch.
        self.clock = start.timestamp()
        self._read_up_to = queries.last_before(database, key, start - timedelta(seconds=SPAN))
        earlier = queries.page(database, key, 1, self._read_up_to + 1, None)
        #: The id of the last stored message that the log has passed, which a new one would follow.
        self.after = earlier[0].message.id if earlier else None
        #: Whether the log's previous line is stored.
        self.is_in_step = False
        self._is_at_start = self._may_have_more = True
        self._unread: deque[_Stored] = deque()
        self._behind: deque[_Stored] = deque()
        self._ahead: deque[_Stored] = deque()
        self._by_id: dict[str, _Stored] = {}
        self._unmatched: dict[_Content, list[_Stored]] = {}
        self._stored_clock = -math.inf
        self._offsets: set[int] = set()
        self._offset_texts: set[str] = set()

    @property
    def has_later(self) -> bool:
        """Whether the channel has messages after the place that the log has reached."""
        return bool(self._ahead or self._unread)

    def has_id(self, message_id: str) -> bool:
        return message_id in self._by_id

    def refresh(self) -> None:
        """Look again for new messages, since a daemon may be hearing what the log is getting."""
        self._may_have_more = True

    def match(self, line: Message, known_id: str | None, claimed: Container[str]) -> str | None:
        """Move on to the log's next line. Return the id under which it is stored, if it is.

        `known_id` is that id if the caller knows it. The `claimed` ids are those of other lines.
        """
        self._advance(line.time.timestamp())
        alike = (each for each in self._alike(line) if each.id not in claimed)
        found = self._by_id.get(known_id) if known_id else next(alike, None)
        if found:
            if found in (same := self._unmatched.get(found.content, [])):
                same.remove(found)
            while not found.is_passed:
                self._pass()
        else:
            # A log that starts in the minute of the last stored message goes on from that one.
            limit = math.nextafter(self.clock, math.inf) if self._is_at_start else self.clock
            while self._ahead and self._ahead[0].clock < limit:
                self._pass()
        self.is_in_step, self._is_at_start = bool(found or known_id), False
        return known_id or (found.id if found else None)

    def cut_short(self, line: Message) -> str | None:
        """Return the id of the last stored message, if that is the first part of this line."""
        if self.is_in_step and len(self._ahead) == 1 and not self._unread:
            last, (speaker, text) = self._ahead[0], _content(line)
            (its_speaker, start), same_time = last.content, last.time == line.time.timestamp()
            if same_time and its_speaker == speaker and text and start is not None:
                return last.id if text != start and text.startswith(start) else None
        return None

    def check_zone(self, line: Message) -> None:
        """Call this after `match`. Refuse a log that repeats stored chat at other times."""
        if len(line.text) < _MIN_DISTINCT_TEXT or not is_spoken(line):
            return
        same = () if self.is_in_step else self._unmatched.get(_content(line), [])[:20]
        gaps = (line.time.timestamp() - each.time for each in same)
        offsets = {round(gap / _ZONE_STEP) for gap in gaps if is_zone_offset(gap)} - {0}
        if not offsets & self._offsets:
            self._offsets, self._offset_texts = offsets, set()
        self._offsets &= offsets
        self._offset_texts.add(line.text)
        if len(self._offset_texts) >= _ZONE_LINES:
            hours = min(self._offsets, key=abs) * _ZONE_STEP / 3600
            raise WrongZoneError(
                f"its lines are stored already, {abs(hours):g} hour(s) "
                f"{'earlier' if hours > 0 else 'later'}; give its time zone with --timezone"
            )

    def _alike(self, line: Message) -> Iterator[_Stored]:
        """Yield the candidates, and then those whose text the platform has deleted."""
        # Otherwise a day's first "ok" could be taken for the last one of the day before.
        tolerance = TOLERANCE if self._is_live or self.is_in_step else 0
        time, content = line.time.timestamp(), _content(line)
        for wanted in (content, (content[0], "")):
            same = self._unmatched.get(wanted, [])
            at = bisect_left(same, time - tolerance, key=_time)
            yield from (each for each in same[at : at + 1] if each.time <= time + tolerance)

    def _advance(self, time: float) -> None:
        self.clock = max(self.clock, time)
        while (self._unread or self._read_page()) and self._unread[0].clock <= self.clock + SPAN:
            self._ahead.append(each := self._unread.popleft())
            self._by_id[each.id] = each
            insort(self._unmatched.setdefault(each.content, []), each, key=_time)
            self._drop_old()
        self._drop_old()

    def _read_page(self) -> bool:
        if self._may_have_more:
            page = queries.arrived(self._database, self._key, self._read_up_to, _PAGE)
            self._may_have_more = len(page) == _PAGE
            for self._read_up_to, link in page:
                message, time = link.message, link.message.time.timestamp()
                self._stored_clock = link.clock or max(self._stored_clock, time)
                self._unread.append(
                    _Stored(message.id, _content(message), time, self._stored_clock)
                )
        return bool(self._unread)

    def _pass(self) -> None:
        self._behind.append(each := self._ahead.popleft())
        self.after, each.is_passed = each.id, True

    def _drop_old(self) -> None:
        while self._ahead and self._ahead[0].clock < self.clock - SPAN:
            self._pass()
        while self._behind and self._behind[0].clock < self.clock - SPAN:
            each = self._behind.popleft()
            self._by_id.pop(each.id, None)
            if each in (same := self._unmatched.get(each.content, [])):
                same.remove(each)
            if not same:
                self._unmatched.pop(each.content, None)


class WrongZoneError(InputError):
    """The log's times are in another zone, so none of it should be stored."""


def is_zone_offset(seconds: float) -> bool:
    """Whether two times this far apart could be one moment, in the same or another zone."""
    return abs(seconds) <= SPAN and abs(math.remainder(seconds, _ZONE_STEP)) <= TOLERANCE


def _content(message: Message) -> _Content:
    """Each client has its own wording for a system line, so that is known by its speaker alone."""
    is_event = message.kind == "system" and not message.is_erased
    return message.speaker.casefold(), None if is_event else " ".join(message.text.split())
