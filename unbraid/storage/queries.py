"""The SQL behind people's queries. Each one walks an index, and stops when it has enough."""

from bisect import bisect
from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime, timedelta

from sqlalchemy import func, select

from unbraid.core.message import ChannelKey, StoredMessage
from unbraid.storage.database import Database
from unbraid.storage.rows import ASSIGNMENTS, in_channel, to_stored
from unbraid.storage.tables import messages

_c = messages.c
LINKED = ASSIGNMENTS.where(_c.stage != "received")
_PAGE, _THREADS_PER_QUERY = 100, 500


def by_number(database: Database, number: int) -> StoredMessage | None:
    rows = database.read(LINKED.where(_c.seq == number))
    return to_stored(rows[0]) if rows else None


def numbers_of(database: Database, key: ChannelKey, ids: Collection[str]) -> dict[str, int]:
    rows = database.read(select(_c.id, _c.seq).where(in_channel(key), _c.id.in_(ids)))
    return {row.id: row.seq for row in rows}


def page(
    database: Database, key: ChannelKey, limit: int, before: int | None, after: int | None
) -> list[StoredMessage]:
    """Return the first messages `after` a number, or else the last ones; oldest first."""
    query = LINKED.where(in_channel(key), _c.seq > (after or 0)).limit(limit)
    query = query.where(_c.seq < before) if before else query
    rows = database.read(query.order_by(_c.seq.desc() if after is None else _c.seq))
    return sorted(map(to_stored, rows), key=lambda stored: stored.number)


def last_before(database: Database, key: ChannelKey, time: datetime) -> int:
    """Find the last number before the channel's clock reached `time`, by bisection."""
    first = select(_c.clock).where(in_channel(key), _c.stage != "received")
    first = first.order_by(_c.seq).limit(1)
    seconds = (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()

    def is_reached(number: int) -> bool:
        return all(row.clock >= seconds for row in database.read(first.where(_c.seq > number)))

    return bisect(range(database.read(select(func.max(_c.seq)))[0][0] or 0), False, key=is_reached)


def latest(
    database: Database, key: ChannelKey, limit: int, span: timedelta | None = None
) -> list[StoredMessage]:
    """Return the latest messages, oldest first; with a `span`, those within it of the last."""
    rows = database.read(LINKED.where(in_channel(key)).order_by(_c.seq.desc()).limit(limit))
    if span and rows:
        start = rows[0].clock - span.total_seconds()
        rows = [row for row in rows if row.clock >= start]
    return list(map(to_stored, reversed(rows)))


def replies(
    database: Database, key: ChannelKey, before: int | None
) -> Iterator[list[StoredMessage]]:
    """Yield pages of the messages that have a parent, newest first."""
    query = LINKED.where(in_channel(key), _c.parent.is_not(None))
    query = query.order_by(_c.seq.desc()).limit(_PAGE)
    while rows := database.read(query.where(_c.seq < before) if before else query):
        yield list(map(to_stored, rows))
        before = rows[-1].seq


def in_threads(database: Database, key: ChannelKey, threads: Sequence[str]) -> list[StoredMessage]:
    """Return the messages of these threads, in order of arrival."""
    found: list[StoredMessage] = []
    for start in range(0, len(threads), _THREADS_PER_QUERY):
        some = _c.thread.in_(threads[start : start + _THREADS_PER_QUERY])
        found += map(to_stored, database.read(LINKED.where(in_channel(key), some)))
    # With ORDER BY, the planner might scan the whole channel to avoid a sort.
    return sorted(found, key=lambda stored: stored.number)
