"""Inserts and updates many rows at once, each given as a tuple.

The SQL is written by hand, because SQLAlchemy takes longer to process a row's parameters than the
database takes to write the row. SQLite gets long lists of values. PostgreSQL gets all the rows as
one JSON parameter, which unlike COPY can meet a conflict.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from operator import itemgetter
from typing import Any

from msgspec import json
from sqlalchemy import Connection, LargeBinary, Table

Values = tuple[Any, ...]

#: Rows per statement on SQLite. FTS5 flushes after each, and Python's lock changes hands. There
#: are few sizes, since each connection caches a compiled statement for every size.
_PAGES = (250, 50, 10, 1)


def insert(
    connection: Connection,
    table: Table,
    names: Sequence[str],
    rows: Sequence[Values],
    on_conflict: str = "DO NOTHING",
) -> None:
    """Insert the rows in order. By default, skip any that already exist."""
    for query, values in _as_queries(connection, table, names, rows):
        statement = (
            f"INSERT INTO {table.name} ({', '.join(names)}) {query} ON CONFLICT {on_conflict}"
        )
        connection.exec_driver_sql(statement, values)


def replace(connection: Connection, table: Table, rows: Iterable[Mapping[str, Any]]) -> None:
    """Write whole rows, in place of any that have the same primary key."""
    names, key = table.c.keys(), table.primary_key.columns.keys()
    changes = ", ".join(f"{name} = excluded.{name}" for name in names if name not in key)
    values = list(map(itemgetter(*names), rows))
    insert(connection, table, names, values, f"({', '.join(key)}) DO UPDATE SET {changes}")


def update_each(
    connection: Connection, table: Table, names: Sequence[str], rows: Sequence[Values]
) -> None:
    """Find each row by the last column in `names`, and set the other columns."""
    *changed, key = names
    changes = ", ".join(f"{name} = given.{name}" for name in changed)
    for query, values in _as_queries(connection, table, names, rows):
        given = f"(WITH named ({', '.join(names)}) AS ({query}) SELECT * FROM named) AS given"
        matching = f"{table.name}.{key} = given.{key}"
        statement = f"UPDATE {table.name} SET {changes} FROM {given} WHERE {matching}"
        connection.exec_driver_sql(statement, values)


def _as_queries(
    connection: Connection, table: Table, names: Sequence[str], rows: Sequence[Values]
) -> Iterator[tuple[str, Values]]:
    """Yield queries that together give the rows, each with its parameters."""
    if not rows:
        return
    if connection.dialect.name == "postgresql":
        query = f"SELECT {', '.join(names)} FROM json_populate_recordset(NULL::{table.name}, %s)"
        yield query, (_as_json(table, names, rows),)
        return
    dialect, marks, start = connection.dialect, f"({', '.join('?' * len(names))})", 0
    converters = (table.c[n].type.dialect_impl(dialect).bind_processor(dialect) for n in names)
    columns = zip(converters, zip(*rows, strict=True), strict=True)
    rows = list(zip(*(map(f, each) if f else each for f, each in columns), strict=True))
    for size in _PAGES:
        while start + size <= len(rows):
            page, start = rows[start : start + size], start + size
            yield f"VALUES {', '.join([marks] * size)}", tuple(chain.from_iterable(page))


def _as_json(table: Table, names: Sequence[str], rows: Sequence[Values]) -> str:
    records = [dict(zip(names, row, strict=True)) for row in rows]
    for name in names:
        if isinstance(table.c[name].type, LargeBinary):
            for record in records:
                record[name] = None if record[name] is None else "\\x" + record[name].hex()
    return json.encode(records).decode()
