"""The `events` table, which says what has happened to threads and questions.

The commit that causes an event only queues it. A daemon announces it once it is due and if it is
still true, by giving it a change number and adding it to the outbox. A row holds no chat, so an
event that is sent after an erasure cannot quote what was erased.
"""

from collections.abc import Collection, Iterable, Mapping
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, Executable, delete, select, update

from unbraid.storage import bulk
from unbraid.storage.changes import Cursor, in_only, next_change
from unbraid.storage.database import AnyRow, Database
from unbraid.storage.rows import in_pages
from unbraid.storage.tables import QUEUED, events, messages, outbox, questions, threads
from unbraid.storage.thread_queries import FIRST_QUESTION, IS_CONVERSATION, is_answered_by

_BATCH = 500
_e, _c = events.c, messages.c
_EVENTS = select(_e.seq, _e.kind, _e.number, _e.time).join(messages, _c.seq == _e.number)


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
            if row.kind in (Kind.OPENED, Kind.UNANSWERED):
                new.pop((row.kind, row.number), None)
            elif row.announced is None and (row.kind, row.number) in new:
                replaced.append(row.seq)
        if replaced:
            connection.execute(delete(events).where(_e.seq.in_(replaced)))
    now = datetime.now(UTC)
    rows = [(kind.value, number, now) for kind, number in new]
    bulk.insert(connection, events, ("kind", "number", "time"), rows)


def due(database: Database, ours: ColumnElement[bool], waits: Mapping[Kind, float]) -> list[int]:
    """Return the ids of some queued events that have waited their kind's number of seconds."""
    now, queued = datetime.now(UTC), _EVENTS.where(QUEUED, ours).order_by(_e.time).limit(_BATCH)
    return [
        row.seq
        for kind in Kind
        for row in database.read(
            queued.where(_e.kind == kind.value, _e.time <= now - timedelta(seconds=waits[kind]))
        )
    ]


def announce(
    database: Database,
    ids: Collection[int],
    destinations: Mapping[str | None, str],
    ignored: Collection[str],
) -> list[Event]:
    """Announce those of the events that are still true, and drop the others.

    `destinations` names where the outbox sends one origin's events, or under None every origin's.
    """
    with database.writing() as connection:
        change, now = next_change(connection), datetime.now(UTC)
        these = QUEUED & _e.seq.in_(ids)
        rows = connection.execute(_with_facts(these)).all()
        true = [row for row in rows if _is_true(row, ignored)]
        announcing = update(events).where(_e.seq.in_([row.seq for row in true]))
        connection.execute(announcing.values(announced=change, time=now))
        connection.execute(delete(events).where(these))
        to_send = [
            (row.number, row.seq, destination)
            for row in true
            for destination in filter(None, map(destinations.get, (None, row.origin)))
        ]
        bulk.insert(connection, outbox, ("message", "event", "destination"), to_send)
    return [_to_event(row)._replace(time=now) for row in true]


def unsent(
    database: Database, ours: ColumnElement[bool], destination: str, limit: int
) -> dict[int, Event]:
    """Return the oldest events in the outbox, by their numbers there."""
    query = _EVENTS.add_columns(outbox.c.seq.label("place")).join(outbox, outbox.c.event == _e.seq)
    query = query.where(outbox.c.destination == destination, ours).order_by(outbox.c.seq)
    return {row.place: _to_event(row) for row in database.read(query.limit(limit))}


def since(
    database: Database, cursor: Cursor, origin: str | None, channel: str | None, limit: int
) -> list[tuple[Cursor, Event]]:
    later = cursor.is_before(_e.announced, _e.seq)
    query = _EVENTS.add_columns(_e.announced).where(later, *in_only(origin, channel))
    rows = database.read(query.order_by(_e.announced, _e.seq).limit(limit))
    return [(Cursor(row.announced, row.seq), _to_event(row)) for row in rows]


def _with_facts(these: ColumnElement[bool]) -> Executable:
    """Select the events, with their question's state and whether they start a conversation."""
    t, q = threads.c, questions.c
    its = (t.origin == _c.origin) & (t.channel == _c.channel) & (t.thread == _c.thread)
    matters = IS_CONVERSATION | FIRST_QUESTION.is_not(None)
    starts = select(t.number).where(its, t.number == _e.number, matters).exists().label("starts")
    query = _EVENTS.add_columns(_c.origin, q.status, q.asker, q.helper, q.marked, starts)
    return query.outerjoin(questions, q.number == _e.number).where(these).order_by(_e.seq)


def _is_true(row: AnyRow, ignored: Collection[str]) -> bool:
    if row.kind == Kind.FINISHED:
        return bool(row.starts)
    if row.status is None or row.asker.casefold() in ignored:
        return False
    if row.kind == Kind.UNANSWERED:
        return row.status == "open" or is_answered_by(row, ignored)
    return bool(row.kind == Kind.OPENED or row.status == "solved")


def _to_event(row: AnyRow) -> Event:
    return Event(row.seq, Kind(row.kind), row.number, row.time)
