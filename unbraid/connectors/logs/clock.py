"""Dates for a log whose lines show only the time of day."""

from datetime import datetime, timedelta

_HALF_DAY = timedelta(hours=12)
_JITTER = timedelta(minutes=5)  # a line can be stamped a little before the one above it
_LONGEST_PAUSE_AT_NOON = timedelta(hours=2)


class DayClock:
    """Turns the day at midnight, and reads 12-hour clocks that have no am or pm."""

    def __init__(self, midnight: datetime) -> None:
        self._zero = midnight  # the moment that 00:00 stands for: a midnight, or a noon
        self._last = midnight
        self._has_24_hours = False

    def read(self, shown: timedelta) -> datetime:
        if shown >= timedelta(hours=13):
            self._has_24_hours = True
            self._zero = self._zero.replace(hour=0)
        time = self._zero + shown
        if time < self._last - _JITTER:
            pause = time + _HALF_DAY - self._last
            half_day = not self._has_24_hours and -_JITTER <= pause <= _LONGEST_PAUSE_AT_NOON
            self._zero += _HALF_DAY if half_day else 2 * _HALF_DAY
        self._last = self._zero + shown
        return self._last
