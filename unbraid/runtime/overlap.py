"""Follows a log through a channel's stored history, to find which of its lines are stored.

Two logs, or a log and a bot, give one message different ids, and times that differ a little. These
are the rules by which a line is matched with a stored message:

- They have the same speaker and text, and times within TOLERANCE. Clients word system lines
  differently, so two of those need only tell of the same kind of event.
- Something more speaks for it: the very same time, the same chat just before or after, a long text
  within an overlap, or a connector that heard the channel. Otherwise a day's first "ok" could be
  taken for the last one of the day before.
- No line soon after it fits that message better, since people say "yes" twice in a minute.
- A line also matches a message of the very same time that is an older version's reading of it.
- Each stored message matches one line only.
- A message that has lost its text matches its speaker's line. One that has lost its speaker too
  matches a line of the very same time, in the same chat.
"""

import math
from bisect import bisect_left, insort
from collections import deque
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

from unbraid.core.message import ChannelKey, Message
from unbraid.core.presence import new_nick, says_joined
from unbraid.runtime.rereading import likeness
from unbraid.storage import queries
from unbraid.storage.database import Database

#: In seconds. A log may drop the seconds, and clocks differ.
TOLERANCE = 120
#: Stored messages are held for this many seconds each way, which covers every time zone.
SPAN = 15 * 3600
#: People seldom repeat a text of this many characters by chance.
LONG_TEXT = 15
_PAGE, _MAX_CANDIDATES = 1000, 20
_time = attrgetter("time")


class _Content(NamedTuple):
    speaker: str
    #: A system line has the kind of its event here.
    text: str
    is_event: bool = False


@dataclass(slots=True, eq=False)
class _Stored:
    id: str
    message: Message
    content: _Content
    time: float
    clock: float
    #: The nearest messages before and after it that are not system lines.
    before: _Content | None
    after: _Content | None = None
    is_passed: bool = False


class Overlap:
    def __init__(self, database: Database, key: ChannelKey, start: datetime, is_live: bool) -> None:
        number = queries.last_before(database, key, start - timedelta(seconds=SPAN))
        earlier = queries.page(database, key, 1, number + 1, None)
        #: The id of the last stored message that the log has passed, which a new one would follow.
        self.after = earlier[0].message.id if earlier else None
        #: The latest time in the log so far, in seconds since the epoch.
        self.clock = start.timestamp()
        self.history = _History(database, key, number)
        self._is_live = is_live
        #: Whether the log's previous line is stored, or None before the first line.
        self._is_in_step: bool | None = None
        self._last_said: _Content | None = None
        self._behind: deque[_Stored] = deque()
        self._ahead: deque[_Stored] = deque()
        self._by_id: dict[str, _Stored] = {}
        self._unmatched: dict[_Content, list[_Stored]] = {}
        self._unmatched_at: dict[float, dict[str, _Stored]] = {}

    @property
    def has_later(self) -> bool:
        """Whether the channel has messages after the place that the log has reached."""
        return bool(self._ahead or self.history.peek())

    def has_id(self, message_id: str) -> bool:
        return message_id in self._by_id

    def match(
        self, line: Message, later: Sequence[Message], claimed: Container[str]
    ) -> tuple[str | None, bool]:
        """Move on to the log's next line, which the `later` ones follow.

        Return the id under which it is stored, if it is, and whether only its first part is.
        The `claimed` ids are known to be those of the lines that have them.
        """
        self._advance(line.time.timestamp())
        half = None
        if line.id in claimed:
            found = self._by_id.get(line.id)
        elif line.kind == "system":  # `_best` would take any event of the kind.
            found = self._reread(line, later, claimed) or self._best(line, later, claimed)
        elif not (found := self._best(line, later, claimed)):
            half = self._first_part(line, later)
            found = half or self._reread(line, later, claimed)
        if found:
            self._forget_content(found)
            while not found.is_passed:
                self._pass()
        else:
            # A log that starts in the minute of the last stored message goes on from that one.
            limit = math.nextafter(self.clock, math.inf) if self._is_in_step is None else self.clock
            while self._ahead and self._ahead[0].clock < limit:
                self._pass()
        stored_id = line.id if line.id in claimed else found.id if found else None
        self._is_in_step, self._last_said = bool(stored_id), _first_said([line]) or self._last_said
        return stored_id, bool(half)

    def offsets(self, line: Message) -> list[float]:
        """Return the seconds from each unmatched message that a line repeats to the line."""
        same = self._unmatched.get(_content(line), [])[:_MAX_CANDIDATES]
        return [line.time.timestamp() - each.time for each in same]

    def _best(
        self, line: Message, later: Sequence[Message], claimed: Container[str]
    ) -> _Stored | None:
        time, content = line.time.timestamp(), _content(line)
        is_long = self._is_in_step and len(line.text) >= LONG_TEXT
        for wanted in (content, _Content(content.speaker, ""), _Content("", "")):
            near = (each for each in self._near(wanted, time) if each.id not in claimed)
            fits = {each: _fit(each, self._last_said, later) for each in near}
            for each in sorted(fits, key=fits.__getitem__, reverse=True):
                if wanted.speaker != content.speaker:
                    is_likely = each.time == time and fits[each]
                else:
                    is_likely = each.time == time or fits[each] or is_long or self._is_live
                is_next = each.before == self._last_said and self._is_in_step
                if is_likely and (is_next or _best_later_fit(each, line, later) <= fits[each]):
                    return each
        return None

    def _reread(
        self, line: Message, later: Sequence[Message], claimed: Container[str]
    ) -> _Stored | None:
        same_time = self._unmatched_at.get(line.time.timestamp(), {}).values()
        for each in islice((e for e in same_time if e.id not in claimed), _MAX_CANDIDATES):
            is_speech = line.kind != "system" and each.content == _content(line)
            if not is_speech and (fit := likeness(line, each.message)):
                rivals = (other for other in later if other.time == line.time)
                if fit == 1 or all(likeness(other, each.message) <= fit for other in rivals):
                    return each
        return None

    def _near(self, content: _Content, time: float) -> Iterator[_Stored]:
        if same := self._unmatched.get(content):
            at = bisect_left(same, time - TOLERANCE, key=_time)
            yield from (e for e in same[at : at + _MAX_CANDIDATES] if e.time <= time + TOLERANCE)

    def _first_part(self, line: Message, later: Sequence[Message]) -> _Stored | None:
        """Return the next stored message if it was imported while this line was being written."""
        if not (self._is_in_step and self._ahead):
            return None
        stored, whole = self._ahead[0], _content(line)
        speaker, start, is_event = stored.content
        if (stored.time, speaker, is_event) != (line.time.timestamp(), whole.speaker, False):
            return None
        is_its_own_line = any(_content(each) == stored.content for each in later)
        return stored if start and whole.text.startswith(start) and not is_its_own_line else None

    def _advance(self, time: float) -> None:
        self.clock = max(self.clock, time)
        self._drop_old()
        while (each := self.history.peek()) and each.clock <= self.clock + SPAN:
            self._ahead.append(self.history.take())
            self._by_id[each.id] = self._unmatched_at.setdefault(each.time, {})[each.id] = each
            insort(self._unmatched.setdefault(each.content, []), each, key=_time)
            self._drop_old()

    def _pass(self) -> None:
        self._behind.append(each := self._ahead.popleft())
        self.after, each.is_passed = each.id, True

    def _drop_old(self) -> None:
        while self._ahead and self._ahead[0].clock < self.clock - SPAN:
            self._pass()
        while self._behind and self._behind[0].clock < self.clock - SPAN:
            self._by_id.pop(self._behind[0].id, None)
            self._forget_content(self._behind.popleft())

    def _forget_content(self, stored: _Stored) -> None:
        if (at := self._unmatched_at.get(stored.time, {})).pop(stored.id, None) and not at:
            del self._unmatched_at[stored.time]
        if stored in (same := self._unmatched.get(stored.content, [])):
            same.remove(stored)
            if not same:
                del self._unmatched[stored.content]


class _History:
    """Reads a channel's messages in order, from after a number."""

    def __init__(self, database: Database, key: ChannelKey, after: int) -> None:
        self._database, self._key, self._after = database, key, after
        self._may_have_more = True
        self._page: deque[_Stored] = deque()
        self._clock = -math.inf
        self._last_said: _Content | None = None
        self._without_after: list[_Stored] = []

    def refresh(self) -> None:
        """Look again for new messages, since a daemon may be hearing what the log is getting."""
        self._may_have_more = True

    def peek(self) -> _Stored | None:
        if not self._page and self._may_have_more:
            rows = queries.arrived(self._database, self._key, self._after, _PAGE)
            self._may_have_more = len(rows) == _PAGE
            for self._after, link in rows:
                self._add(link.message, link.clock)
        return self._page[0] if self._page else None

    def take(self) -> _Stored:
        return self._page.popleft()

    def _add(self, message: Message, clock: float) -> None:
        time, content = message.time.timestamp(), _content(message)
        self._clock = clock or max(self._clock, time)  # A message with no link has no clock yet.
        self._page.append(
            stored := _Stored(message.id, message, content, time, self._clock, self._last_said)
        )
        if not content.is_event:
            for each in self._without_after:
                each.after = content
            self._without_after, self._last_said = [], content
        self._without_after.append(stored)


def _fit(stored: _Stored, before: _Content | None, later: Sequence[Message]) -> int:
    """Count the sides on which a line has the same chat as the message. A flood says nothing."""
    sides = (before, stored.before), (_first_said(later), stored.after)
    return sum(ours == theirs and ours not in (None, stored.content) for ours, theirs in sides)


def _best_later_fit(stored: _Stored, line: Message, later: Sequence[Message]) -> int:
    best, before = 0, _first_said([line])
    for at, each in enumerate(later):
        if (
            abs(each.time.timestamp() - stored.time) <= TOLERANCE
            and _content(each) == stored.content
        ):
            best = max(best, _fit(stored, before, later[at + 1 :]))
        before = _first_said([each]) or before
    return best


def _first_said(lines: Sequence[Message]) -> _Content | None:
    return next((each for each in map(_content, lines) if not each.is_event), None)


def _content(message: Message) -> _Content:
    speaker = message.speaker.casefold()
    if message.kind != "system" or message.is_erased:
        return _Content(speaker, " ".join(message.text.split()))
    return _Content(speaker, "join" if says_joined(message) else new_nick(message) or "", True)
