"""Reads CSV that has a row of headings. Any lines above the headings are skipped."""

import csv
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime
from itertools import islice
from typing import Any, NamedTuple

from unbraid.core.errors import InputError, UnusableLogError
from unbraid.core.message import Message
from unbraid.formats import FORMATS, LogFormat
from unbraid.formats.clock import AmbiguousDateError
from unbraid.formats.columns import FORMULA, find_columns, joined_time, normalised
from unbraid.formats.discord_table import discord_cells, is_discord_table
from unbraid.formats.irc_text import plain
from unbraid.formats.jsonl import is_document, read_payload
from unbraid.formats.lines.choice import LINE_FORMATS
from unbraid.formats.lines.format import parse
from unbraid.formats.lines.reader import SAMPLE_LINES
from unbraid.formats.order import OrderCheck
from unbraid.formats.reading import Reading
from unbraid.formats.rows import read_rows
from unbraid.formats.source import NOT_UTF8, SAVE_AS, Line, Source

EXPECTED_HEADINGS = "expected headings such as time, speaker and text; name others with --column"
#: How databases and data frames write a cell that is empty.
_NO_VALUE = {"null", "\\n", "nan", "na", "n/a", "<na>", "none", "-"}
_ROUNDED = re.compile(r"\d[.,]\d+E\+\d\d")
_LIKE_A_ROW = re.compile(r"\n[^\t\n]*\t[^\t\n]*\t")
#: How many rows are searched for a date that tells whether the day or the month comes first.
_MAX_ROWS_AHEAD = 200_000
_MAX_TITLE_LINES = 10_000

#: A row's zero-based number, and its cell for each field.
Cells = tuple[int, dict[str, Any]]


class Layout(NamedTuple):
    delimiter: str
    headings: list[str]
    columns: dict[str, int]
    #: Whether `unbraid export` wrote it.
    is_export: bool


def layout_of(line: str, named: Mapping[str, str]) -> Layout | None:
    """Return the layout if the line is a row of headings. `named` holds the --column headings."""
    for delimiter in ",;\t|" if len(line) < 10_000 and "\0" not in line else "":
        row = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        columns = find_columns(row, named)
        if {"speaker", "text", *named} <= set(columns):
            # In another program's table, these two headings may mean something else.
            is_export = "decided_by" in row
            for field in {"origin", "in_thread"} - set(named) if not is_export else ():
                columns.pop(field, None)
            return Layout(delimiter, [*map(normalised, row)], columns, is_export)
    return None


def read_table(source: Source, reading: Reading) -> Iterator[Message]:
    lines, top, layout = source.exact_lines(), 0, None
    for number, line in islice(lines, _MAX_TITLE_LINES):
        if NOT_UTF8.search(line):
            raise source.error(number, SAVE_AS)
        if layout := layout_of(line.strip("\r\n"), reading.options.columns):
            top = number
            break
    if not (layout and {"time", "date"} & set(layout.columns)):
        raise source.error(top, EXPECTED_HEADINGS)
    rows = _rows(source, lines, layout, reading)
    if "fromuserusername" in layout.headings:  # Gitter's API gives pages of rows, in no order.
        by_id = {cells["id"] or number: (number, cells) for number, cells in rows}
        rows = iter(sorted(by_id.values(), key=lambda row: row[1].get("time", "")))
    yield from RowReader(reading, source.place).read_all(rows)


def _rows(
    source: Source, lines: Iterator[Line], layout: Layout, reading: Reading
) -> Iterator[Cells]:
    like_a_row = _LIKE_A_ROW if layout.delimiter == "\t" else None
    is_discord = is_discord_table(layout.headings)
    for number, row in read_rows(source, lines, layout.delimiter, reading.skipped, like_a_row):
        if [*map(normalised, row[:9])] == layout.headings[:9]:
            continue
        try:
            cells = _cells(layout, row)
        except InputError as error:
            reading.skipped.add("row", source.place(number), str(error))
            continue
        if is_discord:
            by_heading = dict(zip(layout.headings, row, strict=False))
            cells |= discord_cells(cells, by_heading.get("attachments", ""))
        yield number, cells


def _cells(layout: Layout, row: list[str]) -> dict[str, str]:
    if any(map(str.strip, row[len(layout.headings) :])):
        raise InputError(f"it has more cells than headings; quote text with a {layout.delimiter!r}")
    cells = {name: row[at].strip() if at < len(row) else "" for name, at in layout.columns.items()}
    if layout.is_export:
        cells = {name: _unguarded(cell) for name, cell in cells.items()}
    for name in ("id", "reply_to", "in_thread"):
        cells[name] = cells.get(name, "").removesuffix(".0")  # a spreadsheet may write 7 as 7.0
        if cells[name].lower() in _NO_VALUE:
            cells[name] = ""
        if _ROUNDED.fullmatch(cells[name]):
            raise InputError(f"a spreadsheet has rounded the id {cells[name]}; keep it as text")
    return cells


def _unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell, 1) else cell


class RowReader:
    """Turns the rows of a CSV or Parquet file into messages, in order."""

    def __init__(self, reading: Reading, place: Callable[[int], str]) -> None:
        self._reading, self._place = reading, place
        self._clock = reading.clock()
        self._order = OrderCheck()

    def read_all(self, rows: Iterable[Cells]) -> Iterator[Message]:
        """A row that cannot be read is skipped. A fault of the whole table is an error."""
        rows, ahead = iter(rows), deque[Cells]()
        while row := ahead.popleft() if ahead else next(rows, None):
            number, cells = row
            try:
                message = self._read(number, dict(cells))
            except AmbiguousDateError as error:
                if not self._settle_order(cells, rows, ahead):
                    raise InputError(f"{self._place(number)}: {error}") from None
                ahead.appendleft(row)
                continue
            except InputError as error:
                self._reading.skipped.add("row", self._place(number), str(error))
                continue
            if self._order.proves_reversed(message):
                raise UnusableLogError(
                    f"{self._place(number)}: the rows are newest first; sort them oldest first"
                )
            yield message

    def _settle_order(
        self, unclear: dict[str, Any], rows: Iterator[Cells], ahead: deque[Cells]
    ) -> bool:
        """Show the clock later rows, which are kept in `ahead`, until it can read this one."""
        for row in islice(rows, _MAX_ROWS_AHEAD):
            ahead.append(row)
            with suppress(InputError):
                for cells in (row[1], unclear):
                    self._clock.read_text(str(joined_time(cells.get("date"), cells.get("time"))))
                return True
        return False

    def _read(self, number: int, cells: dict[str, Any]) -> Message:
        reading = self._reading
        time = joined_time(cells.pop("date", None), cells.get("time"))
        if time in (None, ""):
            raise InputError("it has no time")
        if isinstance(time, datetime) and time.tzinfo is None:
            time = self._clock.in_utc(time.replace(tzinfo=UTC))
        cells["time"] = time if isinstance(time, date) else self._clock.read_text(str(time))
        if cells.get("id") in (None, ""):
            cells["id"] = f"{reading.prefix}{number}"
        if cells.get("channel") in (None, ""):
            cells["channel"] = reading.channel
        return read_payload(cells, reading)


def _is_table(source: Source) -> bool:
    if next(source.peek(1)).startswith("{") or is_document(source):
        return False
    for line in source.peek(SAMPLE_LINES):
        if any(parse(plain(line), form) for form in LINE_FORMATS.values()):
            return False
        if layout_of(line, {}):
            return True
    return source.path.name.lower().removesuffix(".gz").endswith((".csv", ".tsv"))


FORMATS.register("csv")(LogFormat(read_table, _is_table))
