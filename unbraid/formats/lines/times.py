"""Follows the time through the lines of a log."""

import re
import warnings
from collections.abc import Iterator
from datetime import datetime
from itertools import chain, islice

from unbraid.core.errors import InputError
from unbraid.formats.clock import Parts
from unbraid.formats.lines.format import LineFormat, Parsed, parse
from unbraid.formats.lines.local_stamps import (
    DAY_FIRST,
    MONTH_FIRST,
    YEAR_FIRST,
    likeliest_order,
    standard_parts,
    stated_order,
    style,
)
from unbraid.formats.reading import Reading
from unbraid.formats.source import BLANKS, Line, Source

#: The order of day and month is settled after this many different dates, or this many lines.
_ENOUGH_DATES, _MAX_LINES_AHEAD = 60, 200_000
_ORDER_NAMES = {DAY_FIRST: "day", MONTH_FIRST: "month", YEAR_FIRST: "year"}


class LineTimes:
    def __init__(self, form: LineFormat, reading: Reading) -> None:
        #: A line with no time gets the previous line's.
        self.time = reading.day
        self._form, self._reading, self._clock = form, reading, reading.clock()
        self._order = stated_order(reading.options.time_format)

    def restart(self) -> None:
        """Prepare to read from the top again. Lines above the first time then get that time."""
        self._clock = self._reading.clock()

    def settle_order(self, source: Source, lines: Iterator[Line]) -> Iterator[Line]:
        """Read ahead to learn whether the day or the month comes first. Return all the lines."""
        if self._order or "date" not in self._form.stamp.groupindex:
            return lines
        ahead: list[Line] = []
        stamps: list[re.Match[str]] = []
        for number, line in islice(lines, _MAX_LINES_AHEAD):
            ahead.append((number, line))
            stamp = self._form.stamp.match(line := line.lstrip(BLANKS))
            if stamp and stamp["date"] and not (stamps and stamp["date"] == stamps[-1]["date"]):
                is_alike = not stamps or style(stamp) == style(stamps[0])
                stamps += [stamp] if is_alike and parse(line, self._form) else []
            if len(stamps) == _ENOUGH_DATES or source.pauses_after(number + 1):
                break
        if stamps:
            self._order, is_certain = likeliest_order([each.groupdict() for each in stamps])
            if not is_certain:
                other = "%m/%d/%y" if self._order == DAY_FIRST else "%d/%m/%y"
                warnings.warn(
                    f"{source.path}: dates such as {stamps[0]['date']!r} are ambiguous, and were "
                    f"read with the {_ORDER_NAMES[self._order]} first; if that is wrong, give "
                    f"--time-format '{other}'",
                    stacklevel=1,
                )
        return chain(ahead, lines)

    def time_of(self, stamp: re.Match[str]) -> datetime | None:
        """Read a stamp without moving the log's time. Return None if it is no time."""
        try:
            parts = standard_parts(stamp.groupdict(), self._order or DAY_FIRST)
            return self._reading.clock().read_parts(parts)
        except (InputError, ValueError):
            return None

    def read(self, line: str, parsed: Parsed | None) -> bool:
        """Update the time from a line. Return False for a banner, which is no message."""
        form = self._form
        try:
            if not parsed and form.banner and (banner := form.banner.match(line)):
                self._clock.set_date(banner.groupdict())
                if form.stamp.match(""):  # the lines may have no times of their own
                    self.time = self._reading.clock().read_parts(banner.groupdict()) or self.time
                return False
            if parsed and (written := parsed.parts.groupdict().get("time")):
                self.time = self._clock.read_text(written)
            elif stamp := parsed.stamp if parsed else form.stamp.match(line):
                parts: Parts = stamp.groupdict()
                if "three" in parts:
                    parts = standard_parts(parts, self._order or DAY_FIRST)
                self.time = self._clock.read_parts(parts) or self.time
        except InputError:
            raise
        except ValueError:
            raise InputError(f"cannot read the time in {line[:40]!r}") from None
        return True
