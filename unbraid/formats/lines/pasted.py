"""Tells an app's messages from the dated lines that people write or paste inside them."""

import re
from collections import deque
from collections.abc import Iterator

from unbraid.formats.lines.format import LineFormat
from unbraid.formats.lines.local_stamps import style
from unbraid.formats.lines.times import LineTimes
from unbraid.formats.source import Line, Source

_MAX_LINES_AHEAD = 1000


class PastedLines:
    """An app stamps a whole export in one style, so that style returns after a pasted line.

    If it does not return, exports may have been joined, and a later time starts a message.
    """

    def __init__(self, source: Source, form: LineFormat, times: LineTimes) -> None:
        self._source, self._form, self._times = source, form, times
        self._lines: Iterator[Line] = iter(())
        self._ahead = deque[Line]()
        self._has_changed_style = False
        #: The first line of the latest message that was examined, and the next stamp in its style.
        self._examined: Line | None = None
        self._next: re.Match[str] | None = None

    def follow(self, lines: Iterator[Line]) -> Iterator[Line]:
        """Return the same lines, so that `is_inside` can look ahead in them."""
        self._lines = lines
        while line := self._ahead.popleft() if self._ahead else next(lines, None):
            yield line

    def is_inside(self, number: int, stamp: re.Match[str], first: Line) -> bool:
        """Whether a stamped line is part of the message that starts with the line `first`."""
        above = self._form.stamp.match(first[1])
        if not above or style(stamp) == style(above):
            return False
        if self._examined != first:
            self._examined, self._next = first, self._find(style(above), number)
        if not (time := self._times.time_of(stamp)):
            return True
        is_later = time > self._times.time
        if self._next:
            is_doubtful = is_later and time <= (self._times.time_of(self._next) or time)
        elif is_later or self._has_changed_style:
            self._has_changed_style = True
            return False
        else:
            is_doubtful = True
        if is_doubtful:
            self._source.warn(
                "another style",
                f"{self._source.path}: line {number + 1} has a date in another style than the "
                "message above it, and was read as part of that message",
            )
        return True

    def _find(self, wanted: object, number: int) -> re.Match[str] | None:
        for at in range(_MAX_LINES_AHEAD):
            if at == len(self._ahead):
                if self._source.pauses_after(number + 1) or not (line := next(self._lines, None)):
                    break
                self._ahead.append(line)
            number, text = self._ahead[at]
            if (stamp := self._form.stamp.match(text)) and style(stamp) == wanted:
                return stamp
        return None
