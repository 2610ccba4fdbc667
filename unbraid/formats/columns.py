"""What all tables share: CSV, Parquet, and the records and data frames of a Python program."""

import datetime
import re
from collections.abc import Mapping, Sequence
from typing import Any

from unbraid.core.errors import InputError

#: Each field's usual headings, likeliest first, in lower case without spaces or punctuation.
HEADINGS = {
    "speaker": "speaker author nick username user sender from name fromuserusername",
    "text": "text message content body msg",
    "time": "time timestamp datetime ts createdat sentat sent",
    "date": "date day",
    "id": "id messageid",
    "channel": "channel room",
    "reply_to": "replyto inreplyto",
    "kind": "kind",
    "origin": "origin",
    "in_thread": "inthread",
}
#: Matches a cell that a spreadsheet may take for a formula, so an export puts a ' before it. A
#: spreadsheet may trim spaces, and may take the full-width signs for the ordinary ones.
FORMULA = re.compile(r"[\t\n]|\s*[-=+@\uff0d\uff1d\uff0b\uff20]")
#: Matches a time that needs the date column: 13:10, a fraction of a day, or any short value.
_TIME_OF_DAY = re.compile(r"\d\d?:|0[.,]|.{0,8}(?: ?[AaPp][Mm])?$")


#: A longer cell is no heading, so only this much of it is compared.
_MAX_HEADING = 1000


def normalised(heading: str) -> str:
    return re.sub(r"[\W_]+", "", heading[:_MAX_HEADING].casefold())


def find_columns(headings: Sequence[str], named: Mapping[str, str]) -> dict[str, int]:
    """Return the position of each field that has a column. `named` holds the --column headings."""
    cells, columns = [normalised(heading) for heading in headings], {}
    for field, usual in HEADINGS.items():
        wanted = [normalised(named[field])] if field in named else usual.split()
        if found := [cells.index(name) for name in wanted if name in cells]:
            columns[field] = found[0]
    return columns


def find_headings(headings: Sequence[Any], named: Mapping[str, str]) -> dict[str, Any]:
    """Return each field's heading. An exact match wins, since a table may have `_id` and `id`."""
    columns = find_columns([*map(str, headings)], named)
    return {
        field: exact if (exact := named.get(field, field)) in headings else headings[at]
        for field, at in columns.items()
    }


def joined_time(date: Any, time: Any) -> Any:
    """Join the cells of the date and time columns, unless one of them is enough."""
    if time is None or time == "":
        return date
    if isinstance(time, datetime.time):
        time = time.isoformat()
    if date and isinstance(time, str) and _TIME_OF_DAY.match(time):
        return f"{date:%Y-%m-%d} {time}" if isinstance(date, datetime.date) else f"{date} {time}"
    return time


def is_rounded(cell: object) -> bool:
    """Whether an id is a float that is too large to have kept its last digits."""
    return isinstance(cell, float) and abs(cell) >= 2**53


def rounded_error(heading: object, cell: float) -> InputError:
    return InputError(
        f'"{heading}" is the float {cell:.6g}, which has lost its last digits; keep ids as '
        "text or as integers (Int64 in pandas)"
    )


def arrow_values(column: Any) -> list[Any]:
    """Return the cells of an Arrow column. Python's times cannot hold its nanoseconds."""
    import pyarrow as pa

    if getattr(column.type, "unit", None) == "ns":
        if pa.types.is_timestamp(column.type):
            column = column.cast(pa.timestamp("us", column.type.tz), safe=False)
        elif pa.types.is_time(column.type):
            column = column.cast(pa.time64("us"), safe=False)
    try:
        return list(column.to_pylist())
    except OverflowError:  # A time is past the year 9999. As text, it is refused with its row.
        return list(column.cast(pa.string()).to_pylist())
