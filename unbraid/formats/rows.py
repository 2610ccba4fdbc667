"""Splits delimited text into rows, and goes on after a row whose quotation marks are wrong."""

import csv
import re
from collections import deque
from collections.abc import Iterator

from unbraid.formats.skipped import Skipped
from unbraid.formats.source import MAX_BLANK_LINES, MAX_LINE, NOT_UTF8, SAVE_AS, Line, Source

#: A zero-based line number, and the cells of the row that starts there.
Row = tuple[int, list[str]]

_MISPLACED = "a quotation mark is misplaced"
#: Lines that are read again may be this many, plus ten times the lines that have been passed.
_FREE_REREADS = 1_000_000


def read_rows(
    source: Source,
    lines: Iterator[Line],
    delimiter: str,
    skipped: Skipped,
    like_a_row: re.Pattern[str] | None = None,
) -> Iterator[Row]:
    """Yield the rows that are not empty. A cell that `like_a_row` matches has swallowed a row."""
    again, taken, size = deque[Line](), list[Line](), 0

    def feed() -> Iterator[str]:
        nonlocal size
        while line := again.popleft() if again else next(lines, None):
            taken.append(line)
            if (size := size + len(line[1])) > 2 * MAX_LINE:
                raise csv.Error
            yield line[1]

    csv.field_size_limit(MAX_LINE)
    rereads = empty = 0
    while True:
        try:
            for row in csv.reader(feed(), delimiter=delimiter, skipinitialspace=True, strict=True):
                number, text = taken[0][0], "".join(row)
                if like_a_row and any(map(like_a_row.search, row)):
                    raise csv.Error
                taken, size, empty = [], 0, 0 if text.strip() else empty + 1
                if empty > MAX_BLANK_LINES:
                    raise source.too_blank(number)
                if not text.isascii() and NOT_UTF8.search(text):
                    skipped.add("row", source.place(number), SAVE_AS)
                elif not empty:
                    yield number, row
        except csv.Error:
            # The lines that the open quotation mark has swallowed may be good rows.
            number, rereads = taken[0][0], rereads + len(taken)
            if rereads > _FREE_REREADS + 10 * number:
                raise source.error(number, _MISPLACED) from None
            skipped.add("row", source.place(number), _MISPLACED)
            again.extendleft(reversed(taken[1:]))
            taken, size = [], 0
        else:
            return
