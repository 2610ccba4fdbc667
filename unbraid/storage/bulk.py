"""Inserts and updates many rows at once, each given as a tuple.

The SQL is written by hand, because SQLAlchemy takes longer to process a row's parameters than the
database takes to write the row. The same SQL works on SQLite and PostgreSQL.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from operator import itemgetter
from typing import Any

from sqlalchemy import Connection, Table

Values = tuple[Any, ...]

#: Rows per INSERT. One is too few, since FTS5 flushes after each statement. A whole batch is too
#: many, since each connection caches a compiled statement for every number of rows.
_PAGE = 50


def insert(
    connection: Connection,
    table: Table,
    names: Sequence[str],
    rows: Sequence[Values],
    on_conflict: str = "DO NOTHING",
) -> None:
    """Insert the rows in order. By default, skip any that already exist."""
    marks = f"({', '.join([_placeholder(connection)] * len(names))})"
    rows = _converted(connection, table, names, rows)
    for start in range(0, len(rows), _PAGE):
        page = rows[start : start + _PAGE]
        connection.exec_driver_sql(
            f"INSERT INTO {table.name} ({', '.join(names)}) "
            f"VALUES {', '.join([marks] * len(page))} ON CONFLICT {on_conflict}",
            tuple(chain.from_iterable(page)),
        )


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
    *changed, key = (f"{name} = {_placeholder(connection)}" for name in names)
    statement = f"UPDATE {table.name} SET {', '.join(changed)} WHERE {key}"
    if rows:
        connection.exec_driver_sql(statement, _converted(connection, table, names, rows))


def _placeholder(connection: Connection) -> str:
    return "?" if connection.dialect.paramstyle == "qmark" else "%s"


def _converted(
    connection: Connection, table: Table, names: Sequence[str], rows: Sequence[Values]
) -> list[Values]:
    """Convert the values for the database, as SQLAlchemy's column types would."""
    if not rows:
        return []
    dialect = connection.dialect
    converters = (table.c[n].type.dialect_impl(dialect).bind_processor(dialect) for n in names)
    columns = zip(converters, zip(*rows, strict=True), strict=True)
    return list(zip(*(map(f, each) if f else each for f, each in columns), strict=True))
