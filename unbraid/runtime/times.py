"""Finds the messages whose times are plainly ahead, and gives them a neighbour's time.

A channel's clock never runs back, so one time that is a year ahead would stop it for a year. When
a channel's time jumps ahead, its next messages show whether that was a pause or a wrong time: after
a wrong time, most of them go on in order from before the jump. So chat that is in order of time is
never changed, unless it ends with a jump into the future. A time that is behind stops no clock and
may be true, so it stays, and retention goes by it.
"""

import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import islice, pairwise

from msgspec.structs import replace

from unbraid.core.errors import InputError
from unbraid.core.message import ChannelKey, Message, iso

#: A smaller jump is always believed. This catches a date that is off by one, and p.m. for a.m.
_AHEAD = timedelta(hours=10)
#: If a channel's time goes back by more and stays there, that is pointed out.
_BEHIND = timedelta(days=-30)
#: So is a log's last message, if it is this long after all the others. No later one can judge it.
_LATE_END = timedelta(days=180)
#: A time can be this far from the true one just by being in the wrong zone.
_DAY = timedelta(days=1)
#: This many later messages of the channel judge a jump, so up to half as many in a row are found.
_JUDGES = 10
#: It takes this many to overrule a channel's first time, since no earlier message agrees with them.
_AGAINST_FIRST = 3
#: The most messages, of all channels, that are read while a jump waits for those.
_MAX_HELD = 2_000
#: A clock that was never set gives times in this year.
_UNSET_YEAR = 1970


def check_batch(name: str, messages: list[Message], warn: Callable[[str], object]) -> list[Message]:
    """Correct old chat that arrives together at a daemon.

    A channel with a time near the present is left alone, since its clock can go no further.
    """
    now = datetime.now(UTC)
    live = {each.channel for each in messages if abs(each.time - now) <= _DAY}
    doubted = {
        at: each
        for at, each in enumerate(messages)
        if each.channel not in live and each.time.year > _UNSET_YEAR
    }
    times = [each.time for each in doubted.values()]
    if not times or max(times) - min(times) <= _AHEAD:
        return messages
    checked = TimeCheck(name, warn=warn).correct(doubted.values())
    corrected = dict(zip(doubted, checked, strict=True))
    return [corrected.get(at, each) for at, each in enumerate(messages)]


class TimeCheck:
    """Checks one log. A pipe is held back only at a jump, and never once it carries live chat."""

    def __init__(
        self, name: str, is_pipe: bool = False, warn: Callable[[str], object] = warnings.warn
    ) -> None:
        self._name, self._is_pipe, self._is_live, self._warn = name, is_pipe, False, warn
        self._latest: dict[ChannelKey, datetime] = {}
        self._held: deque[Message] = deque()
        self._held_times: dict[ChannelKey, deque[datetime]] = {}
        self._count = 0
        self._first: Message | None = None
        #: The first message from which a channel's time goes far back, and stays there.
        self.goes_back_at: Message | None = None

    def correct(self, messages: Iterable[Message]) -> Iterator[Message]:
        """Yield the messages in the same order, and warn at the end if any time was changed."""
        held, latest = self._held, self._latest
        try:
            for message in messages:
                key, time = message.key, message.time
                if self._is_pipe and abs(time - datetime.now(UTC)) < _DAY:
                    self._is_live = True
                if not held and self._follows(time, before := latest.get(key)):
                    if before and time > before:
                        latest[key] = time
                    yield message
                else:
                    held.append(message)
                    self._held_times.setdefault(key, deque()).append(time)
                    yield from self._release(0 if self._is_live else _MAX_HELD)
        except InputError:
            yield from self._finish()
            raise
        yield from self._finish()

    def _finish(self) -> Iterator[Message]:
        yield from self._release(0)
        if first := self._first:
            self._warn(
                f"{self._name}: {self._count:,} message(s) have a time far from those around them, "
                f"and get a neighbour's time; the first is dated {iso(first.time)}"
            )

    def _release(self, max_held: int) -> Iterator[Message]:
        while self._held:
            message = self._held[0]
            times, before = self._held_times[key := message.key], self._latest.get(key)
            starts_pipe = self._is_pipe and not before and not _is_future(message.time)
            is_trusted = starts_pipe or self._follows(message.time, before)
            if not is_trusted and len(times) <= _JUDGES and len(self._held) <= max_held:
                return
            self._held.popleft()
            time = times.popleft()
            if not times:
                del self._held_times[key]
            if is_trusted:
                self._latest[key] = max(time, before or time)
                yield message
            else:
                yield self._judge(message, before, [*islice(times, _JUDGES)])

    def _follows(self, time: datetime, before: datetime | None) -> bool:
        """Whether a time needs no judging, given the highest that its channel has had."""
        if before is None or time - before > _AHEAD:
            return False
        return time - before >= _BEHIND or self.goes_back_at is not None

    def _judge(self, message: Message, before: datetime | None, later: list[datetime]) -> Message:
        """Judge a jump from `before`, or a channel's first time, by the times that follow it."""
        if before and message.time < before:
            if 2 * sum(each - before < _BEHIND for each in later) > len(later):
                self.goes_back_at = message
            return message
        if self._is_live and not before:
            later = later or [datetime.now(UTC)]
        if better := _better_time(message.time, before, later):
            self._count, self._first = self._count + 1, self._first or message
            message = replace(message, time=better)
        elif before and not (self._held or self._is_live):
            self._check_last(message)
        self._latest[message.key] = message.time
        return message

    def _check_last(self, message: Message) -> None:
        if (pause := message.time - max(self._latest.values())) > _LATE_END:
            self._warn(
                f"{self._name}: the last message is dated {iso(message.time)}, {pause.days:,} days "
                "after all the others; if that is wrong, correct it, or all else will count as old"
            )


def _is_future(time: datetime) -> bool:
    return time - datetime.now(UTC) > _DAY


def _better_time(time: datetime, before: datetime | None, later: list[datetime]) -> datetime | None:
    """Return None if a time that has jumped ahead is believed."""
    if 2 * len(later) < _JUDGES and _is_future(time):
        return before or next((each for each in later if not _is_future(each)), None)
    # These go on from before the jump, as if it had not happened.
    unmoved = [t for t in later if time - t > _AHEAD and (not before or before - t <= _AHEAD)]
    is_in_order = all(one - following <= _AHEAD for one, following in pairwise(unmoved))
    if not is_in_order or 2 * len(unmoved) <= len(later):
        return None
    return before or (unmoved[0] if len(unmoved) >= _AGAINST_FIRST else None)
