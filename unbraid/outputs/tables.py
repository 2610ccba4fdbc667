"""The outputs that are tables: CSV for spreadsheets, and Parquet for data frames."""

import csv
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, TextIO

from unbraid.core.errors import InputError
from unbraid.core.message import UNPRINTABLE, Assignment
from unbraid.extras import require
from unbraid.formats.columns import FORMULA
from unbraid.outputs import OUTPUTS

if TYPE_CHECKING:
    from unbraid.threads.whole import WholeThread

Row = dict[str, Any]
#: Each column has a name and a type, which `_schema` turns into one of Parquet's.
Columns = Mapping[str, str]

MESSAGE_COLUMNS = {
    **dict.fromkeys(("origin", "channel", "id", "speaker", "text"), "text"),
    "time": "time",
    "kind": "text",
    "reply_to": "text",
    "in_thread": "boolean",
    "parent": "text",
    "thread": "text",
    "confidence": "fraction",
    "decided_by": "text",
    "revision": "integer",
    "final": "boolean",
    "reason": "text",
}
THREAD_COLUMNS = {
    "origin": "text",
    "channel": "text",
    "number": "integer",
    "thread": "text",
    "title": "text",
    "participants": "texts",
    "size": "integer",
    "first_time": "time",
    "last_time": "time",
    "finished": "boolean",
    **dict.fromkeys(("question", "question_speaker", "question_text", "status"), "text"),
    **dict.fromkeys(("answer", "answer_speaker", "answer_text"), "text"),
    "marked": "boolean",
}

#: A spreadsheet's cell holds this many UTF-16 code units. The rest would spill into other cells.
MAX_CELL = 32_767
_KEPT_CODES = {"\t": "\t", "\n": "\n", "\r": "\n"}
#: A row group of Parquet ends at this many messages, or at this many characters of their text.
_GROUP_MESSAGES, _GROUP_TEXT = 10_000, 4_000_000


@OUTPUTS.register("csv")
def write_csv(assignments: Iterable[Assignment], out: TextIO) -> None:
    _write_csv(MESSAGE_COLUMNS, map(_message_row, assignments), out)


@OUTPUTS.register("parquet")
def write_parquet(assignments: Iterable[Assignment], out: TextIO) -> None:
    rows = (_message_row(each) | {"time": each.message.time} for each in assignments)
    _write_parquet(MESSAGE_COLUMNS, rows, out)


def write_threads_csv(threads: Iterable["WholeThread"], out: TextIO) -> None:
    """A cell cannot hold a list of messages, so it has a transcript to read."""
    from unbraid.threads.wording import said

    def row(whole: "WholeThread") -> Row:
        transcript = "\n".join(said(each) for each in whole.messages if each.message.text)
        return _thread_row(whole) | {"transcript": transcript}

    _write_csv(THREAD_COLUMNS | {"transcript": "text"}, map(row, threads), out)


def write_threads_parquet(threads: Iterable["WholeThread"], out: TextIO) -> None:
    def row(whole: "WholeThread") -> Row:
        return _thread_row(whole) | {
            "first_time": whole.thread.first_time,
            "last_time": whole.thread.last_time,
            "messages": [_message_row(m.link) | {"time": m.message.time} for m in whole.messages],
        }

    _write_parquet(THREAD_COLUMNS | {"messages": "messages"}, map(row, threads), out)


def _message_row(assignment: Assignment) -> Row:
    return assignment.to_dict() | {"in_thread": assignment.message.in_thread}


def _thread_row(whole: "WholeThread") -> Row:
    row = whole.thread.to_dict()
    for name, stored in (("question", whole.question), ("answer", whole.answer)):
        if stored:
            row |= {f"{name}_speaker": stored.message.speaker, f"{name}_text": stored.message.text}
    return row


def _write_csv(columns: Columns, rows: Iterable[Row], out: TextIO) -> None:
    out.write(",".join(columns) + "\n")
    # All text is quoted, since some spreadsheets also split cells at semicolons and tabs.
    writer = csv.writer(out, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerows([_cell(row.get(name)) for name in columns] for row in rows)


def _cell(value: object) -> object:
    if isinstance(value, list):
        value = ", ".join(value)
    if not isinstance(value, str):
        return value
    if not value.isprintable():
        lines = value.replace("\r\n", "\n")
        value = UNPRINTABLE.sub(lambda code: _KEPT_CODES.get(code[0], "\ufffd"), lines)
    if FORMULA.match(value):
        value = "'" + value
    if 2 * len(value) > MAX_CELL and len(units := value.encode("utf-16-le")) > 2 * MAX_CELL:
        warning = f"cells are cut at {MAX_CELL:,} characters; jsonl and parquet keep all the text"
        warnings.warn(warning, stacklevel=1)
        value = units[: 2 * (MAX_CELL - 1)].decode("utf-16-le", "ignore") + "…"
    return value


def _write_parquet(columns: Columns, rows: Iterable[Row], out: TextIO) -> None:
    if out.isatty():
        raise InputError("Parquet is binary, so redirect it to a file, as in > chat.parquet")
    require("parquet", "Parquet", "pyarrow")
    import pyarrow
    from pyarrow.parquet import ParquetWriter

    schema = _schema(columns)
    with ParquetWriter(out.buffer, schema, compression="zstd") as writer:
        for group in _row_groups(rows):
            writer.write_table(pyarrow.Table.from_pylist(group, schema))
            group.clear()


def _row_groups(rows: Iterable[Row]) -> Iterator[list[Row]]:
    group: list[Row] = []
    count = length = 0
    try:
        for row in rows:
            group.append(row)
            messages = row.get("messages", [row])
            count += len(messages)
            length += sum(len(each["text"]) for each in messages)
            if count >= _GROUP_MESSAGES or length >= _GROUP_TEXT:
                yield group
                group, count, length = [], 0, 0
    except InputError:  # As in every other output, what came before a bad line is kept.
        yield from filter(None, [group])
        raise
    yield from filter(None, [group])


def _schema(columns: Columns) -> Any:
    import pyarrow

    types = {
        "text": pyarrow.string(),
        "texts": pyarrow.list_(pyarrow.string()),
        "time": pyarrow.timestamp("us", "UTC"),
        "boolean": pyarrow.bool_(),
        "integer": pyarrow.int64(),
        "fraction": pyarrow.float64(),
    }
    message = pyarrow.struct({name: types[kind] for name, kind in MESSAGE_COLUMNS.items()})
    types["messages"] = pyarrow.list_(message)
    return pyarrow.schema({name: types[kind] for name, kind in columns.items()})
