"""Applies a person's correction, which gives one message another parent, or none."""

from collections.abc import Callable, Collection

from sqlalchemy import Connection, bindparam, insert, select, update

from unbraid.core.errors import ConflictError, InputError, NotFoundError
from unbraid.core.message import PERSON, UNSEEN, ChannelKey, Stage
from unbraid.storage import derived
from unbraid.storage.changes import mark_amended, next_change
from unbraid.storage.database import AnyRow, Database
from unbraid.storage.privacy import lock_rules
from unbraid.storage.rows import current_number, in_channel
from unbraid.storage.tables import messages, outbox, shards

_c = messages.c
_LINKS = select(_c.seq, _c.origin, _c.channel, _c.id, _c.parent, _c.thread, _c.stage, _c.shard)
_REVISE = update(messages).where(_c.seq == bindparam("this")).values(revision=_c.revision + 1)


def set_parent(
    database: Database,
    number: int,
    parent_number: int | None,
    expected: Collection[int | None] = (),
    before_commit: Callable[[], None] = lambda: None,
) -> int:
    """Relink a message, move its descendants with it, and return how many messages changed.

    If any parents are `expected`, it must have one of them now. `before_commit` may raise.
    """
    with database.writing() as connection:
        lock_rules(connection)
        change = next_change(connection)  # Its lock stops daemons from writing links meanwhile.
        number = current_number(connection, number)
        parent_number = parent_number and current_number(connection, parent_number)
        both = connection.execute(_LINKS.where(_c.seq.in_([number, parent_number or number])))
        found = {row.seq: row for row in both}
        if missing := {number, parent_number} - {None, *found}:
            raise NotFoundError(f"no message {missing.pop()}")
        child, parent = found[number], found.get(parent_number)
        key = ChannelKey(child.origin, child.channel)
        if child.stage in UNSEEN:
            raise InputError(f"message {number} is still being linked; try again in a moment")
        if parent and ((parent.origin, parent.channel) != key or parent.seq >= number):
            raise InputError("the parent must be an earlier message of the same channel")

        if expected and _parent_number(connection, child) not in (
            each and current_number(connection, each) for each in expected
        ):
            raise ConflictError(f"somebody has given message {number} another parent meanwhile")

        mark_amended(connection, [key], change)
        # A reply that arrived before its stated parent has that parent's id as its thread.
        related = _LINKS.where(in_channel(key), _c.thread.in_([child.thread, child.id]))
        descendants = _descendants(child, list(connection.execute(related)))
        if parent and parent.seq in {row.seq for row in descendants}:
            raise InputError(f"message {parent.seq} is itself a reply to message {number}")
        thread = parent.thread if parent else child.id
        moved = [child, *(row for row in descendants if row.thread != thread)]
        rows = [{"this": row.seq, "thread": thread, "change": change} for row in moved]
        relink = update(messages).values(
            parent=parent.id if parent else None,
            confidence=1.0,
            decided_by=PERSON,
            reason=None,
            stage=Stage.FINAL.value if child.stage == Stage.FINAL else Stage.SETTLED.value,
        )
        with derived.updating(connection, [row.seq for row in moved], with_events=True):
            connection.execute(_REVISE, rows)
            connection.execute(relink.where(_c.seq == number))

        shard = select(shards.c.publishing).filter_by(origin=key.origin, shard=child.shard)
        to_send = [{"message": row.seq} for row in moved if row.stage == Stage.FINAL]
        if to_send and connection.scalar(shard):
            connection.execute(insert(outbox), to_send)
        before_commit()
    return len(moved)


def _parent_number(connection: Connection, child: AnyRow) -> int | None:
    its = in_channel(ChannelKey(child.origin, child.channel)), _c.id == child.parent
    number: int | None = connection.scalar(select(_c.seq).where(*its))
    return number


def _descendants(ancestor: AnyRow, rows: list[AnyRow]) -> list[AnyRow]:
    children: dict[str, list[AnyRow]] = {}
    for row in rows:
        if row.seq != ancestor.seq:
            children.setdefault(row.parent, []).append(row)
    found = [ancestor]
    for row in found:
        found += children.pop(row.id, [])
    return sorted(found[1:], key=lambda row: row.seq)
