"""Reads the rows of records or of a data frame, and makes a copy that has the links added."""

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import narwhals as nw
from msgspec.structs import asdict
from narwhals.dependencies import get_pyarrow, is_polars_lazyframe
from narwhals.exceptions import DuplicateError

from unbraid.core.errors import InputError
from unbraid.core.message import Message
from unbraid.formats.columns import arrow_values
from unbraid.formats.records import headings_in, row_error

_BATCH_ROWS = 10_000
#: A row's parent, thread and confidence.
Link = tuple[Any, Any, float]


def table_of(data: Any) -> "_Dicts | _Frame":
    arrow = get_pyarrow()
    if is_polars_lazyframe(data):
        return _LazyFrame(data.collect())
    if arrow and isinstance(data, arrow.RecordBatch):
        return _RecordBatch(arrow.Table.from_batches([data]))
    if nw.dependencies.is_into_dataframe(data):
        return _Frame(data)
    if isinstance(data, str | bytes | os.PathLike | Mapping) or not isinstance(data, Iterable):
        raise InputError(
            f"give a list of dicts, or a pandas, Polars or Arrow table, not a {type(data).__name__}"
        )
    return _Dicts(data)


class _Dicts:
    def __init__(self, records: Iterable[Any]) -> None:
        self._records: list[dict[Any, Any]] = []
        for row, record in enumerate(records):
            if not isinstance(record, Mapping | Message):
                raise row_error(row, f"it is a {type(record).__name__}, not a dict")
            self._records.append(asdict(record) if isinstance(record, Message) else dict(record))
        names = dict.fromkeys(name for record in self._records for name in record)
        self.headings = headings_in(list(names), bool(self._records))

    def rows(self) -> Iterator[dict[str, Any]]:
        for record in self._records:
            yield {field: record[name] for field, name in self.headings.items() if name in record}

    def with_links(self, links: list[Link]) -> Any:
        for record, (parent, thread, confidence) in zip(self._records, links, strict=True):
            record.update(parent=parent, thread=thread, confidence=confidence)
        return self._records


class _Frame:
    def __init__(self, native: Any) -> None:
        try:
            self._frame = self._input = nw.from_native(native, eager_only=True)
        except DuplicateError:
            raise InputError("two columns have the same name; rename or drop one") from None
        if self._frame.implementation.is_pandas_like():  # The id or the time may be in the index.
            native = self._frame.to_native()
            named = [name for name in native.index.names if name and name not in native.columns]
            self._input = nw.from_native(native.reset_index(named) if named else native)
        self.headings = headings_in(self._input.columns, len(self._frame) > 0)

    def rows(self) -> Iterator[dict[str, Any]]:
        columns = [self._input.get_column(name) for name in self.headings.values()]
        for start in range(0, len(self._input), _BATCH_ROWS):
            cells = [_values(column[start : start + _BATCH_ROWS]) for column in columns]
            for row in zip(*cells, strict=True):
                yield dict(zip(self.headings, row, strict=True))

    def with_links(self, links: list[Link]) -> Any:
        parents, threads, confidences = ([link[at] for link in links] for at in range(3))
        backend = self._frame.implementation
        columns = {
            "parent": self._id_column(parents),
            "thread": self._id_column(threads),
            "confidence": nw.new_series("confidence", confidences, nw.Float64, backend=backend),
        }
        if backend.is_pandas_like():  # Narwhals would drop the frame's `attrs`.
            arrays = {name: column.to_native().array for name, column in columns.items()}
            return self._frame.to_native().assign(**arrays)
        return self._frame.with_columns(**columns).to_native()

    def _id_column(self, ids: list[Any]) -> Any:
        """Make a column that can be joined against the table's ids, and can hold nulls."""
        try:
            return nw.from_native(self._native_ids(ids), series_only=True)
        except Exception:  # Each library has its own errors for a value of the wrong type.
            first_rows = {each: row for row, each in reversed(list(enumerate(ids)))}
            for each, row in sorted(first_rows.items(), key=lambda pair: pair[1]):
                try:
                    self._native_ids([each])
                except Exception:
                    reason = f"it replies to {each!r}, which the type of the id column cannot hold"
                    raise row_error(row, reason) from None
            raise

    def _native_ids(self, ids: list[Any]) -> Any:
        """Narwhals is not used here, as it has no types for UUIDs and other objects."""
        backend, library = self._input.implementation, nw.get_native_namespace(self._input)
        if "id" in self.headings:
            own = self._input.get_column(self.headings["id"]).to_native()
        else:
            own = nw.new_series("id", [], nw.Int64, backend=backend).to_native()
        if backend.is_pyarrow():
            return library.chunked_array([library.array(ids, own.type)])
        if backend.is_polars():
            return library.Series(ids, dtype=own.dtype)
        dtype = own.dtype
        if dtype == "category" and not {*ids} <= {None, *dtype.categories}:
            return library.Series(ids, dtype=object)
        if dtype.kind in "iu":  # NumPy's integers have no null, and floats would round large ids.
            dtype = library.Series([], dtype=dtype).convert_dtypes().dtype
        return library.Series(ids, dtype=dtype)


class _LazyFrame(_Frame):
    def with_links(self, links: list[Link]) -> Any:
        return super().with_links(links).lazy()


class _RecordBatch(_Frame):
    def with_links(self, links: list[Link]) -> Any:
        table = super().with_links(links)
        columns = [column.combine_chunks() for column in table.columns]
        return get_pyarrow().RecordBatch.from_arrays(columns, schema=table.schema)


def _values(column: "nw.Series[Any]") -> list[Any]:
    if column.implementation.is_pyarrow():
        return arrow_values(column.to_native())
    try:
        return column.to_list()
    except (OverflowError, ValueError):  # A time is past the year 9999, which its row will report.
        return column.cast(nw.String).to_list()
