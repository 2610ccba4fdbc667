"""Makes room for messages in the middle of a channel, by giving the later ones higher numbers.

Every query takes the order of a channel's numbers for the order of its chat. The newest messages
move first, so that this holds after each commit. A number is never given to a second message, and
the `renumbered` table leads from the old one to the new.
"""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import Column, ColumnElement, Connection, delete, func, insert, select, text, update

from unbraid.core.errors import InputError
from unbraid.core.message import ChannelKey
from unbraid.storage import bulk
from unbraid.storage.changes import mark_amended, next_revision
from unbraid.storage.database import Database
from unbraid.storage.derived import backlog
from unbraid.storage.derived.channel import END, REACH_START, ChannelView
from unbraid.storage.derived.filling import OnProgress
from unbraid.storage.privacy import lock_rules
from unbraid.storage.rows import in_channel
from unbraid.storage.tables import (
    events,
    marks,
    messages,
    outbox,
    questions,
    renumbered,
    similar_texts,
    threads,
)

_BATCH = 2000
_c, _q, _t = messages.c, questions.c, threads.c
_START_COUNTING = text(
    "INSERT INTO sqlite_sequence SELECT 'messages', 0 "
    "WHERE NOT EXISTS (SELECT 1 FROM sqlite_sequence WHERE name = 'messages')"
)
_RESERVE = {
    "sqlite": text(
        "UPDATE sqlite_sequence SET seq = seq + :count WHERE name = 'messages' RETURNING seq"
    ),
    "postgresql": text(
        "SELECT setval(name, nextval(name) + :count - 1) "
        "FROM pg_get_serial_sequence('messages', 'seq') AS name"
    ),
}


class ChangedMeanwhileError(InputError):
    def __init__(self, key: ChannelKey) -> None:
        super().__init__(
            f"another command changed {key.channel} during the import; run it again for the rest"
        )


def _reserve(connection: Connection, count: int) -> range:
    """Take numbers that are above all others. The caller holds the exclusive privacy lock."""
    if connection.dialect.name == "sqlite":
        connection.execute(_START_COUNTING)
    last = connection.execute(_RESERVE[connection.dialect.name], {"count": count}).scalar_one()
    return range(last - count + 1, last + 1)


def number_of(connection: Connection, key: ChannelKey, message_id: str | None) -> int:
    """Return the number of a message that was stored a moment ago, or 0 for None."""
    if message_id is None:
        return 0
    number: int | None = connection.scalar(
        select(_c.seq).where(in_channel(key), _c.id == message_id)
    )
    if number is None:
        raise ChangedMeanwhileError(key)
    return number


def make_room(
    database: Database, key: ChannelKey, counts: Mapping[str | None, int], on_progress: OnProgress
) -> dict[str | None, range]:
    """Free that many numbers after each message id, and return them. None means the start."""
    with database.writing() as connection:
        lock_rules(connection, exclusive=True)
        places = {number_of(connection, key, after): after for after in counts}
        later = select(func.count(), func.max(_c.seq)).where(in_channel(key), _c.seq > min(places))
        total, last = connection.execute(later).one()
        free = _reserve(connection, total + sum(counts.values()))
    rooms, moved = {}, 0
    for place, after in sorted(places.items(), reverse=True):
        while total and (count := _move_newest(database, key, place, last, free)):
            free, moved = free[:-count], moved + count
            on_progress(moved, total)
            database.let_others_write()
        free, rooms[after] = free[: -counts[after]], free[-counts[after] :]
    return rooms


def _move_newest(database: Database, key: ChannelKey, after: int, last: int, free: range) -> int:
    """Give the highest `free` numbers to the newest messages in a range, and return how many."""
    with database.writing() as connection:
        lock_rules(connection, exclusive=True)
        mark_amended(connection, [key], next_revision(connection))
        backlog.finish(connection, key)
        newest = select(_c.seq).where(in_channel(key), _c.seq > after, _c.seq < free.stop)
        old = connection.scalars(newest.order_by(_c.seq.desc()).limit(_BATCH)).all()
        if old and (old[0] > last or len(old) > len(free)):
            raise ChangedMeanwhileError(key)
        if old:
            pairs = list(zip(old, reversed(free), strict=False))
            bulk.insert(connection, renumbered, ("old", "new"), pairs)
            _apply(connection, key, old[-1], old[0])
    return len(old)


def _apply(connection: Connection, key: ChannelKey, first: int, last: int) -> None:
    """Replace the numbers of a channel's messages from `first` to `last`, in every table."""
    moving = in_channel(key), _c.seq.between(first, last)
    numbers, names = (select(each).where(*moving).correlate(None) for each in (_c.seq, _c.thread))

    def new(old: Column[int]) -> ColumnElement[int]:
        return select(renumbered.c.new).where(renumbered.c.old == old).scalar_subquery()

    def replace(column: Column[int], *narrowing: ColumnElement[bool], **others: Any) -> None:
        # With `+ 0`, the planner takes the index that the narrowing conditions have.
        these = (
            [*narrowing, (column + 0).between(first, last)] if narrowing else [column.in_(numbers)]
        )
        connection.execute(
            update(column.table).where(*these).values({column.name: new(column)} | others)
        )

    (reach,) = ChannelView(connection, key, END).run(select(REACH_START), start=first)[0]
    replace(_q.last_with_asker, in_channel(key, questions), _q.number.between(reach, last))
    replace(_q.last_in_thread, in_channel(key, questions), _q.thread.in_(names))
    for column in (_t.number, _t.last_number):
        replace(column, in_channel(key, threads), _t.thread.in_(names), checkpoint=None)
    for column in (_q.number, marks.c.number, marks.c.answer, events.c.number, outbox.c.message):
        replace(column)
    # SQLite's word indexes follow only inserts, deletions, and updates that set `kind` or a text.
    number, *rest = similar_texts.c
    copies = select(new(number), *rest).where(number.in_(numbers))
    connection.execute(insert(similar_texts).from_select([number, *rest], copies))
    connection.execute(delete(similar_texts).where(number.in_(numbers)))
    connection.execute(update(messages).where(*moving).values(seq=new(_c.seq), kind=_c.kind))
