"""The `events` table, which says what has happened to threads and questions.

The commit that causes an event only queues it. A daemon announces it once it is due and if it is
still true, by giving it a change number and adding it to the outbox. A row holds no chat, so an
event that is sent after an erasure cannot quote what was erased.
"""

from collections.abc import Collection, Iterable, Mapping
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, delete, select, true, update

from unbraid.core.message import ChannelKey
from unbraid.storage import bulk
from unbraid.storage.changes import Cursor, in_only, next_change
from unbraid.storage.database import AnyRow, Database
from unbraid.storage.rows import among, in_pages
from unbraid.storage.tables import QUEUED, backlog, events, messages, outbox

_BATCH = 500
_e, _c = events.c, messages.c
_EVENTS = select(_e.seq, _e.kind, _e.number, _e.time).join(messages, _c.seq == _e.number)
_MAX_LAG = timedelta(seconds=10)
#: The first message that the derived tables leave out, in the channel of an event's message.
_unread = messages.alias()
_LAG = (
    select(backlog.c.start)
    .join(_unread, _unread.c.seq == backlog.c.start)
    .where(backlog.c.origin == _c.origin, backlog.c.channel == _c.channel)
)


class Kind(StrEnum):
    OPENED = "question.opened"
    UNANSWERED = "question.unanswered"
    SOLVED = "question.solved"
    FINISHED = "thread.finished"


#: An event that a commit causes, as its kind and the number of the message that it is about.
Cause = tuple[Kind, int]


class Event(NamedTuple):
    id: int
    kind: Kind
    #: The number of the question, or of the thread's first message.
    number: int
    time: datetime


def queue(connection: Connection, causes: Iterable[Cause]) -> None:
    """Queue events, or restart their waits. A question is opened and unanswered only once."""
    new = dict.fromkeys(causes)
    for some in in_pages({number for _, number in new}):
        replaced = []
        for row in connection.execute(select(events).where(_e.number.in_(some))).all():
            if row.announced is None and (row.kind, row.number) in new:
                replaced.append(row.seq)  # A daemon may be about to drop it, having found it false.
            elif row.kind in (Kind.OPENED, Kind.UNANSWERED):
                new.pop((row.kind, row.number), None)
        if replaced:
            connection.execute(delete(events).where(_e.seq.in_(replaced)))
    now = datetime.now(UTC)
    rows = [(kind.value, number, now) for kind, number in new]
    bulk.insert(connection, events, ("kind", "number", "time"), rows)


def due(database: Database, ours: ColumnElement[bool], waits: Mapping[Kind, float]) -> list[Event]:
    """Return some of the queued events that have waited their kind's number of seconds.

    One that reports a silence also waits while its channel's derived tables are far behind.
    """
    now, queued = datetime.now(UTC), _EVENTS.where(QUEUED, ours).order_by(_e.time).limit(_BATCH)
    is_known = ~_LAG.where(_unread.c.time < now - _MAX_LAG).exists()
    return [
        _to_event(row)
        for kind in Kind
        for row in database.read(
            queued.where(
                _e.kind == kind.value, _e.time <= now - timedelta(seconds=waits[kind])
            ).where(is_known if kind in (Kind.UNANSWERED, Kind.FINISHED) else true())
        )
    ]


def announce(
    database: Database,
    true: Collection[int],
    false: Collection[int],
    destinations: Mapping[str | None, str],
) -> None:
    """Announce the queued events with the `true` ids, and drop those with the `false` ones.

    `destinations` names where the outbox sends one origin's events, or under None every origin's.
    """
    with database.writing() as connection:
        change, these = next_change(connection), QUEUED & _e.seq.in_(true)
        rows = connection.execute(_EVENTS.add_columns(_c.origin).where(these).order_by(_e.seq))
        to_send = [
            (row.number, row.seq, destination)
            for row in rows
            for destination in filter(None, map(destinations.get, (None, row.origin)))
        ]
        bulk.insert(connection, outbox, ("message", "event", "destination"), to_send)
        announcing = update(events).values(announced=change, time=datetime.now(UTC))
        connection.execute(announcing.where(these))
        connection.execute(delete(events).where(QUEUED, _e.seq.in_(false)))


def unsent(
    database: Database, ours: ColumnElement[bool], destination: str, limit: int
) -> dict[int, Event]:
    """Return the oldest events in the outbox, by their numbers there."""
    query = _EVENTS.add_columns(outbox.c.seq.label("place")).join(outbox, outbox.c.event == _e.seq)
    query = query.where(outbox.c.destination == destination, ours).order_by(outbox.c.seq)
    return {row.place: _to_event(row) for row in database.read(query.limit(limit))}


def since(
    database: Database,
    cursor: Cursor,
    origin: str | None,
    channel: str | None,
    limit: int,
    keys: Collection[ChannelKey] | None = None,
) -> list[tuple[Cursor, Event]]:
    later = cursor.is_before(_e.announced, _e.seq)
    query = _EVENTS.add_columns(_e.announced).where(later, *in_only(origin, channel), among(keys))
    rows = database.read(query.order_by(_e.announced, _e.seq).limit(limit))
    return [(Cursor(row.announced, row.seq), _to_event(row)) for row in rows]


def _to_event(row: AnyRow) -> Event:
    return Event(row.seq, Kind(row.kind), row.number, row.time)
