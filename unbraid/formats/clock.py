"""Parses the times that logs and spreadsheets show."""

import re
import warnings
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo

from unbraid.core.errors import InputError
from unbraid.formats.months import month_number

#: A log that gives no date gets this one.
EPOCH = datetime.fromtimestamp(0, UTC)
_HALF_DAY = timedelta(hours=12)
_JITTER = timedelta(minutes=5)  # a line can be stamped a little before the one above it
_SUMMER_TIME = timedelta(hours=1)
_LONGEST_PAUSE_AT_NOON = timedelta(hours=2)
_NUMBER = re.compile(r"[0-9]+(?:[.,][0-9]+)?(?P<rounded>[eE]\+?[0-9]+)?")
_NUMERIC_DATE = re.compile(r"(?<![\d:./-])(\d\d?)([/.-])(\d\d?)\2\d{2,4}\b")
_COMPACT_DATE = re.compile(r"(?:19|20)\d\d[01]\d[0-3]\d")
_FIRST_OF_JANUARY = re.compile(r"jan|\b0?1[-/.]0?1\b", re.IGNORECASE)
_AMBIGUOUS = re.compile(
    r"\d\d:\d\d\.\d+$"  # a spreadsheet's mm:ss.f, which has lost its hours
    r"|\d\d-\d\d-\d\d\b"  # the year may be at either end
    r"|.*[ T](?:\d\d?\.|0,)\d+(?: ?[AaPp][Mm])?$"  # 13.10 may be a fraction
    rf"|{_COMPACT_DATE.pattern}(?:\d\d){{2,3}}$"  # either a date with a time, or epoch milliseconds
)
#: Spreadsheets store a date as days since 1900. This range covers the years 1982 to 2064.
_SPREADSHEET_DAYS = range(30_000, 60_000)
_HINT = "give its form with --time-format"

Parts = Mapping[str, str | None]


class AmbiguousDateError(InputError):
    """Either the day or the month may come first. This holds for a whole log, not for one line."""


class Clock:
    """Reads one log's times in order. If they lack dates, it infers midnight, and noon too.

    A time that states no zone is in `zone`, or else in UTC.
    """

    def __init__(
        self, midnight: datetime, time_format: str | None = None, zone: tzinfo | None = None
    ) -> None:
        self._zero = midnight  # the moment that 00:00 stands for: a midnight, or a noon
        self._last = midnight
        self._has_24_hours = False
        self._format = time_format
        self._is_day_first: bool | None = None
        self._is_first = True
        self._zone = zone
        self._latest = EPOCH

    def set_date(self, parts: Parts) -> None:
        if _has_date(parts):
            self._zero = self._last = self._date(parts)
            self._has_24_hours = True

    def read_parts(self, parts: Parts) -> datetime | None:
        """Read the groups that a `LineFormat.stamp` matched. Return None if they hold no time."""
        if epoch := parts.get("epoch"):
            return datetime.fromtimestamp(float(epoch), UTC)
        if not (hours := parts.get("hour")):
            return None
        hour = int(hours)
        if half := parts["half"]:
            hour = hour % 12 + (12 if half in "Pp" else 0)
        seconds = 3600 * hour + 60 * int(parts["minute"] or 0) + float(parts["second"] or 0)
        if not _has_date(parts):
            return self.in_utc(self._on_this_day(timedelta(seconds=seconds)))
        self._last = self._date(parts) + timedelta(seconds=seconds)
        if zone := parts.get("zone"):
            self._last -= datetime.strptime(zone, "%z").utcoffset() or timedelta()
        self._zero = self._last.replace(hour=0, minute=0, second=0, microsecond=0)
        return self._last if zone else self.in_utc(self._last)

    def read_text(self, text: str) -> datetime:
        """Read a time in any common notation, and refuse it if it is ambiguous."""
        try:
            time = self._parse(text := text.strip())
            time.utcoffset()  # This refuses an offset of over a day, which dateutil accepts.
        except InputError:
            raise
        except (ValueError, ArithmeticError, OSError, Warning, re.error):
            raise InputError(f"cannot read the time {text[:60]!r}; {_HINT}") from None
        self._is_first = False
        if time.year == 1900:  # the parsers' default, so the text gave no year
            midnight = time.replace(hour=0, minute=0, second=0, microsecond=0)
            if (time.month, time.day) == (1, 1) and not _FIRST_OF_JANUARY.search(text):
                return self.in_utc(self._on_this_day(time - midnight))
            date = self._date({"month": str(time.month), "day": str(time.day)})
            self._last = date + (time - midnight)
            return self.in_utc(self._last)
        _check_year(time.year)
        return time.astimezone(UTC) if time.tzinfo else self.in_utc(time.replace(tzinfo=UTC))

    def in_utc(self, shown: datetime) -> datetime:
        """Convert a time that states no zone. When summer time ends, an hour is shown twice."""
        if self._zone is None or shown.year == 1970:
            return shown
        first, second = (shown.replace(tzinfo=self._zone, fold=n).astimezone(UTC) for n in (0, 1))
        self._latest = second if first < self._latest - _JITTER else first
        return self._latest

    def _parse(self, text: str) -> datetime:
        if self._format:
            return datetime.strptime(text, self._format)  # noqa: DTZ007
        if _AMBIGUOUS.match(text):
            raise ValueError
        if (number := _NUMBER.fullmatch(text)) and not _COMPACT_DATE.fullmatch(text):
            seconds = float(text.replace(",", "."))
            if number["rounded"] or (self._is_first and int(seconds) in _SPREADSHEET_DAYS):
                raise InputError(
                    f"a spreadsheet has turned a date into the number {text}; format it as a date"
                )
            return datetime.fromtimestamp(seconds / (1000 if seconds > 2e10 else 1), UTC)
        with suppress(ValueError):
            return datetime.fromisoformat(text)
        from dateutil import parser

        is_day_first = self._puts_day_first(text)
        with warnings.catch_warnings(action="error"):  # dateutil only warns of an unknown zone
            time: datetime = parser.parse(text, default=datetime(1900, 1, 1), dayfirst=is_day_first)  # noqa: DTZ001
        return time

    def _puts_day_first(self, text: str) -> bool:
        if not (date := _NUMERIC_DATE.search(text)):
            return False
        one, other = int(date[1]), int(date[3])
        if date[2] == "." or max(one, other) > 12:
            self._is_day_first = other <= 12
        elif self._is_day_first is None and one != other:
            raise AmbiguousDateError(
                f"in {text[:60]!r} either the day or the month may come first; {_HINT}, such as "
                "'%d/%m/%Y %H:%M'"
            )
        return bool(self._is_day_first)

    def _date(self, parts: Parts) -> datetime:
        month, day = month_number(parts["month"] or "") or 0, int(parts["day"] or 0)
        year = int(parts.get("year") or self._last.year + (month < self._last.month - 6))
        _check_year(year)
        if not parts.get("year") and (month, day) == (2, 29):  # the year is only a guess
            return datetime(year, 2, 28, tzinfo=UTC) + timedelta(days=1)
        try:
            return datetime(year, month, day, tzinfo=UTC)
        except ValueError:
            raise InputError(f"{year}-{month:02}-{day:02} is not a date") from None

    def _on_this_day(self, shown: timedelta) -> datetime:
        if shown >= timedelta(hours=13):
            self._has_24_hours = True
            self._zero = self._zero.replace(hour=0)
        time = self._zero + shown
        if time <= self._last - _SUMMER_TIME:
            pause = time + _HALF_DAY - self._last
            half_day = not self._has_24_hours and -_JITTER <= pause <= _LONGEST_PAUSE_AT_NOON
            self._zero += _HALF_DAY if half_day else 2 * _HALF_DAY
        self._last = self._zero + shown
        return self._last


def _has_date(parts: Parts) -> bool:
    """A date with an unknown month name is ignored, and its time of day is still read."""
    return bool(parts.get("day")) and month_number(parts["month"] or "") is not None


def _check_year(year: int) -> None:
    if not 1970 <= year < 3000:
        raise InputError("the year must be from 1970 to 2999")
