"""Writing many rows, each a tuple.

The SQL is spelt out, as SQLAlchemy takes longer over a row's parameters than the database takes
over the row. Both databases read it alike.
"""

from collections.abc import Sequence
from itertools import chain
from typing import Any

from sqlalchemy import Connection, Table

Values = tuple[Any, ...]

#: Rows a statement. FTS5 writes itself out after each statement, so one row is too few; and each
#: connection keeps a compiled statement for every length, so a whole batch is too many.
_PAGE = 50


def insert_new(
    connection: Connection, table: Table, names: Sequence[str], rows: Sequence[Values]
) -> None:
    """In their order. A row that is there already is left alone."""
    marks = f"({', '.join([_mark(connection)] * len(names))})"
    rows = _converted(connection, table, names, rows)
    for start in range(0, len(rows), _PAGE):
        page = rows[start : start + _PAGE]
        connection.exec_driver_sql(
            f"INSERT INTO {table.name} ({', '.join(names)}) "
            f"VALUES {', '.join([marks] * len(page))} ON CONFLICT DO NOTHING",
            tuple(chain.from_iterable(page)),
        )


def update_each(
    connection: Connection, table: Table, names: Sequence[str], rows: Sequence[Values]
) -> None:
    """The last of the `names` finds a row, and the others are set."""
    *changed, key = (f"{name} = {_mark(connection)}" for name in names)
    statement = f"UPDATE {table.name} SET {', '.join(changed)} WHERE {key}"
    if rows:
        connection.exec_driver_sql(statement, _converted(connection, table, names, rows))


def _mark(connection: Connection) -> str:
    return "?" if connection.dialect.paramstyle == "qmark" else "%s"


def _converted(
    connection: Connection, table: Table, names: Sequence[str], rows: Sequence[Values]
) -> list[Values]:
    """As each column's type would have them."""
    if not rows:
        return []
    dialect = connection.dialect
    converters = (table.c[n].type.dialect_impl(dialect).bind_processor(dialect) for n in names)
    columns = zip(converters, zip(*rows, strict=True), strict=True)
    return list(zip(*(map(f, each) if f else each for f, each in columns), strict=True))
