"""Reads Parquet, which has the same columns as CSV, a batch of rows at a time."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from unbraid.core.errors import InputError
from unbraid.core.message import Message
from unbraid.core.values import plain_value
from unbraid.extras import require
from unbraid.formats import FORMATS, LogFormat
from unbraid.formats.columns import arrow_values, find_headings, is_rounded, rounded_error
from unbraid.formats.reading import Reading
from unbraid.formats.source import NoLogError, Source
from unbraid.formats.table import EXPECTED_HEADINGS, Cells, RowReader

_BATCH_ROWS = 1000
#: Without a buffer, PyArrow reads a whole row group at once, which may be the whole file.
_BUFFER_BYTES = 1 << 20


def is_parquet(source: Source) -> bool:
    """Call this before the source is read as text. A text log can also start with PAR1."""
    start = source.first_bytes(5)
    is_named_so = bool(start) and source.path.suffix.lower() == ".parquet"
    return (start[:4] == b"PAR1" and start[4:] < b" ") or is_named_so


def read_parquet(source: Source, reading: Reading) -> Iterator[Message]:
    try:
        require("parquet", f"{source.path}: reading Parquet", "pyarrow")
    except InputError as error:
        raise NoLogError(str(error)) from None  # The other logs of a folder can still be read.
    with source.seekable() as stream:
        reader = RowReader(reading, lambda number: f"{source.path}, row {number + 1}")
        yield from reader.read_all(_plain_rows(source, stream, reading))


def _plain_rows(source: Source, stream: IO[bytes], reading: Reading) -> Iterator[Cells]:
    for number, cells in enumerate(_rows(source, stream, reading)):
        for name in ("id", "reply_to"):
            if is_rounded(cells.get(name)):  # The column's type is at fault, and not this row.
                error = rounded_error(name, cells[name])
                raise InputError(f"{source.path}, row {number + 1}: {error}")
        plain = {name: plain_value(cell) for name, cell in cells.items()}
        if plain["speaker"] is None:  # as an empty cell is in CSV
            plain["speaker"] = ""
        yield number, plain


def _rows(source: Source, stream: IO[bytes], reading: Reading) -> Iterator[dict[str, Any]]:
    from pyarrow.parquet import ParquetFile

    named, size, done = reading.options.columns, stream.seek(0, os.SEEK_END), 0
    with _reporting_damage(source):
        file = ParquetFile(
            stream, buffer_size=_BUFFER_BYTES, pre_buffer=False, page_checksum_verification=True
        )
        headings = find_headings(file.schema_arrow.names, named)
        if not ({"speaker", "text", *named} <= set(headings) and {"time", "date"} & set(headings)):
            raise NoLogError(f"{source.path}: {EXPECTED_HEADINGS}")
        wanted, total = list(dict.fromkeys(headings.values())), file.metadata.num_rows
        for batch in file.iter_batches(_BATCH_ROWS, columns=wanted, use_threads=False):
            names = batch.schema.names
            columns = [arrow_values(batch.column(names.index(each))) for each in headings.values()]
            done += len(batch)
            stream.seek(size * done // max(total, done, 1))  # The progress bar shows this position.
            yield from (dict(zip(headings, row, strict=True)) for row in zip(*columns, strict=True))
        if done < total:
            raise ValueError(f"only {done:,} of its {total:,} rows can be read")


@contextmanager
def _reporting_damage(source: Source) -> Iterator[None]:
    from pyarrow import ArrowException

    try:
        yield
    except InputError:
        raise
    except (ArrowException, OSError, ValueError, KeyError) as error:
        reason = " ".join(str(error).split())[:200]
        reason = "".join(filter(str.isprintable, reason))
        raise InputError(
            f"{source.path}: it is cut short, damaged or not Parquet: {reason}"
        ) from None


FORMATS.register("parquet")(LogFormat(read_parquet))
