"""Reads CSV that has a row of headings. Any lines above the headings are skipped."""

import csv
import re
from collections.abc import Iterator, Mapping
from datetime import UTC, date, datetime
from typing import Any, NamedTuple

from unbraid.core.errors import InputError, UnusableLogError
from unbraid.core.message import Message
from unbraid.formats import FORMATS, LogFormat
from unbraid.formats.columns import FORMULA, find_columns, joined_time, normalised
from unbraid.formats.irc_text import plain
from unbraid.formats.jsonl import is_document, read_payload
from unbraid.formats.line_formats import LINE_FORMATS
from unbraid.formats.lines import SAMPLE_LINES, parse
from unbraid.formats.order import OrderCheck
from unbraid.formats.reading import Reading
from unbraid.formats.source import MAX_LINE, Source

EXPECTED_HEADINGS = "expected headings such as time, speaker and text; name others with --column"
#: How databases and data frames write a cell that is empty.
_NO_VALUE = {"null", "\\n", "nan", "na", "n/a", "<na>", "none", "-"}
_ROUNDED = re.compile(r"\d[.,]\d+E\+\d\d")
_LIKE_A_ROW = re.compile(r"\n[^\t\n]*\t[^\t\n]*\t")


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
    lines = enumerate(source.exact_lines())
    layouts = ((n, layout_of(line.strip("\r\n"), reading.options.columns)) for n, line in lines)
    top, layout = next(((n, each) for n, each in layouts if each), (0, None))
    if not (layout and {"time", "date"} & set(layout.columns)):
        raise source.error(top, EXPECTED_HEADINGS)
    csv.field_size_limit(MAX_LINE)
    rows = csv.reader(
        (line for _, line in lines), delimiter=layout.delimiter, skipinitialspace=True, strict=True
    )
    reader, number = RowReader(reading), top + 1
    try:
        for row in rows:
            if any(map(str.strip, row)) and [*map(normalised, row[:9])] != layout.headings[:9]:
                try:
                    yield reader.read(number, _cells(layout, row))
                except InputError as error:
                    raise type(error)(source.error(number, str(error))) from None
            number = top + 1 + rows.line_num
    except csv.Error as error:
        raise source.error(number, f"a quotation mark is misplaced ({error})") from None


def _cells(layout: Layout, row: list[str]) -> dict[str, str]:
    if any(map(str.strip, row[len(layout.headings) :])):
        raise InputError(f"it has more cells than headings; quote text with a {layout.delimiter!r}")
    cells = {name: row[at].strip() if at < len(row) else "" for name, at in layout.columns.items()}
    if layout.is_export:
        cells = {name: _unguarded(cell) for name, cell in cells.items()}
    if layout.delimiter == "\t" and _LIKE_A_ROW.search(cells["text"]):
        raise InputError("a quotation mark is misplaced, so the text includes the rows below")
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

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._clock = reading.clock()
        self._order = OrderCheck()

    def read(self, number: int, cells: dict[str, Any]) -> Message:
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
        message = read_payload(cells, reading)
        if self._order.proves_reversed(message):
            raise UnusableLogError("the rows are newest first; sort them oldest first")
        return message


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
