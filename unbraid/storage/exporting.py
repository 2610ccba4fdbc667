"""The SQL for reading a whole history. Each page is a transaction, and memory does not grow."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Select, bindparam, func, select

from unbraid.core.message import Assignment, ChannelKey, StoredMessage
from unbraid.storage.database import AnyRow, Database
from unbraid.storage.derived.filling import OnProgress
from unbraid.storage.rows import ASSIGNMENTS, in_channel, to_assignment, to_stored
from unbraid.storage.tables import messages, optouts

_c, _other = messages.c, messages.alias().c
_PAGE = 2000
_FIRST_OF_THREAD = (
    select(_other.seq)
    .where(_other.origin == _c.origin, _other.channel == _c.channel, _other.thread == _c.thread)
    .order_by(_other.seq)
    .limit(1)
    .scalar_subquery()
)


def assignments(
    database: Database,
    keys: Collection[ChannelKey] | None,
    since: datetime | None,
    until: datetime | None,
    on_progress: OnProgress,
) -> Iterator[Assignment]:
    these: list[ColumnElement[bool]] = []
    these += [_c.time >= since] if since else []
    these += [_c.time < until] if until else []
    wanted = None if keys is None else set(keys)
    if wanted is not None and len(wanted) == 1:
        these.append(in_channel(min(wanted)))
    elif wanted is not None and len(wanted) <= _PAGE:
        # With the origins too, the database would sort the rest of these channels for each page.
        these.append(_c.channel.in_({key.channel for key in wanted}))
    done, total = 0, database.read(select(func.count(_c.seq)).where(*these))[0][0]
    for rows in _pages(database, ASSIGNMENTS.where(*these)):
        found = map(to_assignment, rows)
        yield from found if wanted is None else (a for a in found if a.message.key in wanted)
        on_progress(done := done + len(rows), max(total, done))


def first_messages(
    database: Database, key: ChannelKey
) -> Iterator[tuple[list[StoredMessage], int]]:
    """For each page of a channel, yield the messages that begin a thread, and the page's length."""
    query = ASSIGNMENTS.where(in_channel(key), _c.seq == _FIRST_OF_THREAD).order_by(_c.seq)
    for page in _pages(database, select(_c.seq).where(in_channel(key))):
        rows = database.read(query.where(_c.seq.between(page[0].seq, page[-1].seq)))
        yield list(map(to_stored, rows)), len(page)


def in_threads(database: Database, key: ChannelKey, names: Collection[str]) -> list[StoredMessage]:
    """Return the threads' messages in order of arrival, with those that have no link yet."""
    # With an ORDER BY, the planner might scan the whole channel.
    with database.reading() as connection:
        rows = connection.execute(ASSIGNMENTS.where(in_channel(key), _c.thread.in_(names)))
        return sorted(map(to_stored, rows), key=lambda each: each.number)


def speakers(database: Database) -> Iterator[tuple[str, str | None]]:
    """Yield each speaker, once for each of their accounts. An erased person is still a speaker."""
    yield from ((row.name, None) for row in database.read(select(optouts.c.name)))
    for row in database.read(select(_c.speaker, _c.account).distinct()):
        yield row.speaker, row.account


def system_lines(database: Database) -> Iterator[AnyRow]:
    query = select(_c.seq, _c.speaker, _c.text).where(_c.kind == "system")
    return (row for rows in _pages(database, query) for row in rows)


def sample(database: Database, limit: int, on_progress: OnProgress) -> Iterator[AnyRow]:
    """Yield the speaker and the text of up to about `limit` messages, from all over the history."""
    spoken = _c.kind != "system"
    count = database.read(select(func.count(_c.seq)).where(spoken))[0][0]
    done, step = 0, count // limit + 1
    query = select(_c.seq, _c.speaker, _c.text).where(spoken, _c.seq % step == 0)
    for rows in _pages(database, query):
        yield from rows
        on_progress(done := min(done + len(rows) * step, count), count)


def said_by(database: Database, names: Collection[str]) -> Iterator[AnyRow]:
    """Yield the place and the time of each message of these speakers."""
    query = select(_c.seq, _c.origin, _c.channel, _c.speaker, _c.time).where(_c.kind != "system")
    if len(names) <= 10 * _PAGE:  # A statement can have only so many parameters.
        query = query.where(_c.speaker.in_(names))
    return (row for rows in _pages(database, query) for row in rows if row.speaker in names)


def _pages(database: Database, query: Select[*tuple[Any, ...]]) -> Iterator[Sequence[AnyRow]]:
    query, after = query.where(_c.seq > bindparam("after")).order_by(_c.seq).limit(_PAGE), 0
    while rows := database.read(query, {"after": after}):
        yield rows
        after = rows[-1].seq
