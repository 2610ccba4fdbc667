"""Reads Gitter's archives as freeCodeCamp published them.

A room is one file of tab-separated rows with CSV's quoting, newest first. It has no headings, and
some rows are repeated.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from unbraid.core.errors import InputError
from unbraid.core.message import Message
from unbraid.formats import FORMATS, LogFormat
from unbraid.formats.payload import parse_message, storable
from unbraid.formats.reading import Reading
from unbraid.formats.rows import read_rows
from unbraid.formats.source import Source

_ROW = re.compile(r'"?[0-9a-f]{24}"?\t[^\t]*\t"?\d{4}-\d\d-\d\d[T ][^\t]*\t[^\t]*\t[^\t]*\t')
_LIKE_A_ROW = re.compile(r"\n[0-9a-f]{24}\t")


class GitterRow(NamedTuple):
    room_id: str
    room: str
    #: In UTC, as 2016-12-16T01:35:56.952Z.
    time: str
    account: str
    speaker: str
    id: str
    text: str


_CELLS = len(GitterRow._fields)


def in_order(rows: Iterable[list[str]]) -> list[GitterRow]:
    """Return the rows that have all their cells, oldest first and without repeated ids."""
    by_id: dict[object, GitterRow] = {}
    for row in (GitterRow(*cells) for cells in rows if len(cells) == _CELLS):
        by_id.setdefault(row.id or row, row)
    return sorted(by_id.values(), key=lambda row: row.time)


def is_gitter(source: Source) -> bool:
    lines = source.peek(5 if source.path.suffix.lower() == ".tsv" else 1)
    return any(map(_ROW.match, lines))


def _read_gitter(source: Source, reading: Reading) -> Iterator[Message]:
    faults = []

    def whole_rows() -> Iterator[list[str]]:
        lines = source.exact_lines()
        try:
            for number, cells in read_rows(source, lines, "\t", reading.skipped, _LIKE_A_ROW):
                if len(cells) >= _CELLS and not "".join(cells[_CELLS:]).strip():
                    reading.skipped.in_a_row = 0
                    yield [cell.strip() for cell in cells[:_CELLS]]
                else:
                    reading.skipped.add("row", source.place(number), "it needs seven cells")
        except InputError as error:  # The rows before the fault are given first.
            faults.append(error)

    for row in in_order(whole_rows()):
        fields = row._asdict() | {"channel": row.room}
        try:
            message = parse_message(
                fields, f"gitter-{storable(row.room_id[:24])}", account=row.account or None
            )
        except InputError as error:
            reading.skipped.add("row", f"{source.path}, id {row.id}", str(error))
        else:
            yield message
    if faults:
        raise faults[0]


GITTER = FORMATS.register("gitter")(LogFormat(_read_gitter, is_gitter))
