"""The SQL for reading many channels at once, since a query for each of thousands is slow.

`in_channels` reads all that its channels have, so it is only for those that `small` returns.
"""

import json
from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import ColumnElement, FromClause, Subquery, Text, column, func, select, text, tuple_

from unbraid.core.message import ChannelKey, StoredMessage
from unbraid.storage.database import Database
from unbraid.storage.rows import ASSIGNMENTS, to_stored
from unbraid.storage.tables import messages

#: A small channel has at most this many messages.
MAX_SMALL = 100
_c = messages.c
# The keys are one parameter, so that the statement is compiled once and has no limit of length.
# Without the casts, SQLite would look up only the origin in an index.
_SQLITE = """SELECT CAST(json_extract(value, '$[0]') AS TEXT) AS origin,
    CAST(json_extract(value, '$[1]') AS TEXT) AS channel FROM json_each(:keys)"""
_POSTGRESQL = """SELECT value ->> 0 AS origin, value ->> 1 AS channel
    FROM json_array_elements(CAST(:keys AS json))"""


def in_channels(
    database: Database, keys: Collection[ChannelKey], table: FromClause = messages
) -> ColumnElement[bool]:
    return tuple_(table.c.origin, table.c.channel).in_(select(_as_table(database, keys)))


def for_each(
    database: Database, keys: Collection[ChannelKey], *queries: Any
) -> dict[ChannelKey, Sequence[Any]]:
    """Run queries of the messages in each channel, all in one statement. Each gives one value."""
    wanted = _as_table(database, keys)
    its = (_c.origin == wanted.c.origin) & (_c.channel == wanted.c.channel)
    values = (query.where(its).correlate(wanted).scalar_subquery() for query in queries)
    return {ChannelKey(*row[:2]): row[2:] for row in database.read(select(wanted, *values))}


def small(database: Database, keys: Collection[ChannelKey]) -> list[ChannelKey]:
    one_more = select(_c.seq).order_by(_c.seq).offset(MAX_SMALL).limit(1)
    return [key for key, (number,) in for_each(database, keys, one_more).items() if number is None]


def count(database: Database, keys: Collection[ChannelKey]) -> int:
    counts = for_each(database, keys, select(func.count()).select_from(messages))
    return sum(each for (each,) in counts.values())


def last_clocks(database: Database, keys: Collection[ChannelKey]) -> dict[ChannelKey, float]:
    last = select(_c.clock).where(_c.stage != "received").order_by(_c.seq.desc()).limit(1)
    return {key: clock or 0.0 for key, (clock,) in for_each(database, keys, last).items()}


def all_messages(database: Database, keys: Collection[ChannelKey]) -> list[StoredMessage]:
    """Return them in order of arrival, with those that have no link yet."""
    rows = database.read(ASSIGNMENTS.where(in_channels(database, keys)))
    return sorted(map(to_stored, rows), key=lambda each: each.number)


def _as_table(database: Database, keys: Collection[ChannelKey]) -> Subquery:
    query = text(_SQLITE if database.file else _POSTGRESQL)
    query = query.bindparams(keys=json.dumps(list(keys), ensure_ascii=False))
    return query.columns(column("origin", Text), column("channel", Text)).subquery("wanted")
