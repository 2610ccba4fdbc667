"""Finds the messages of a log whose times are plainly wrong, and gives them a neighbour's time.

A channel's clock never runs back, so one time that is a year ahead would stop it for a year. When
a channel's time jumps, its next messages show whether that was a pause or a wrong time: after a
wrong time, most of them go on in order from before the jump. So a log that is in order of time is
never changed, unless it ends with a jump into the future.
"""

import warnings
from collections import deque
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import islice, pairwise

from msgspec.structs import replace

from unbraid.core.errors import InputError
from unbraid.core.message import ChannelKey, Message, iso

#: Smaller jumps are always believed. A message can truly be late, and that does not stop the clock.
_AHEAD, _BEHIND = timedelta(days=1), timedelta(days=-30)
#: This many later messages of the channel judge a jump, so up to half as many in a row are found.
_WITNESSES = 10
#: The most messages, of all channels, that are read while a jump waits for those.
_MAX_HELD = 2_000


class TimeCheck:
    """Checks one log. A pipe is held back only at a jump, and never once it carries live chat."""

    def __init__(self, name: str, is_pipe: bool = False) -> None:
        self._name, self._is_pipe, self._is_live = name, is_pipe, False
        self._latest: dict[ChannelKey, datetime] = {}
        self._held: deque[Message] = deque()
        self._held_times: dict[ChannelKey, deque[datetime]] = {}
        self._count, self._has_ended = 0, False
        self._first: Message | None = None
        #: The first message from which a channel's time goes far back, and stays there.
        self.goes_back_at: Message | None = None

    def correct(self, messages: Iterable[Message]) -> Iterator[Message]:
        """Yield the messages in the same order, and warn at the end if any time was changed."""
        held, latest = self._held, self._latest
        try:
            for message in messages:
                key, time = message.key, message.time
                if self._is_pipe and abs(time - datetime.now(UTC)) < _AHEAD:
                    self._is_live = True
                if not held and _follows(time, before := latest.get(key)):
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
        self._has_ended = True
        yield from self._release(0)
        if first := self._first:
            warnings.warn(
                f"{self._name}: {self._count:,} message(s) have a time far from those around them, "
                f"and get a neighbour's time; the first is dated {iso(first.time)}",
                stacklevel=1,
            )

    def _release(self, max_held: int) -> Iterator[Message]:
        while self._held:
            message = self._held[0]
            times, before = self._held_times[key := message.key], self._latest.get(key)
            is_trusted = _follows(message.time, before) or (self._is_pipe and not before)
            if not is_trusted and len(times) <= _WITNESSES and len(self._held) <= max_held:
                return
            self._held.popleft()
            time = times.popleft()
            if not times:
                del self._held_times[key]
            if is_trusted:
                self._latest[key] = max(time, before or time)
            elif better := _better_time(
                time, before, [*islice(times, _WITNESSES)], self._has_ended
            ):
                self._count, self._first = self._count + 1, self._first or message
                self._latest[key], message = better, replace(message, time=better)
            else:
                self._latest[key] = time
                if before and time < before:
                    self.goes_back_at = self.goes_back_at or message
            yield message


def _follows(time: datetime, before: datetime | None) -> bool:
    return before is not None and _BEHIND <= time - before <= _AHEAD


def _better_time(
    time: datetime, before: datetime | None, later: list[datetime], has_ended: bool
) -> datetime | None:
    """Judge a jump from `before`, or a channel's first time. Return None if it is believed."""
    against = [each for each in later if not before or before - each <= _AHEAD]
    if not before or time > before:
        against = [each for each in against if time - each > _AHEAD]
        is_future = time - datetime.now(UTC) > _AHEAD
        if before and is_future and 2 * len(later) < _WITNESSES:
            return before
    elif not later:  # Unless this is the channel's last message, `before` may be the wrong time.
        return before if has_ended else None
    is_in_order = all(one - following <= _AHEAD for one, following in pairwise(against))
    if is_in_order and 2 * len(against) >= len(later) and len(against) >= (1 if before else 3):
        return before or against[0]
    return None
