"""A person's correction: one message gets another earlier parent, or none."""

from sqlalchemy import bindparam, insert, select, update

from unbraid.core.errors import InputError, NotFoundError
from unbraid.core.message import PERSON, UNSEEN, ChannelKey, Stage
from unbraid.storage.changes import mark_amended, next_change
from unbraid.storage.database import AnyRow, Database
from unbraid.storage.privacy import hold_rules
from unbraid.storage.rows import in_channel
from unbraid.storage.tables import messages, outbox, shards

_c = messages.c
_LINKS = select(_c.seq, _c.origin, _c.channel, _c.id, _c.parent, _c.thread, _c.stage, _c.shard)
_REVISE = update(messages).where(_c.seq == bindparam("this")).values(revision=_c.revision + 1)


def set_parent(database: Database, number: int, parent_number: int | None) -> int:
    """Its descendants follow it. Returns how many messages changed."""
    with database.writing() as connection:
        hold_rules(connection)
        change = next_change(connection)  # with which no daemon can write a link meanwhile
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

        # A reply that came before its stated parent is in a thread of that parent's id.
        kin = _LINKS.where(in_channel(key), _c.thread.in_([child.thread, child.id]))
        below = _descendants(child, list(connection.execute(kin)))
        if parent and parent.seq in {row.seq for row in below}:
            raise InputError(f"message {parent.seq} is itself a reply to message {number}")
        thread = parent.thread if parent else child.id
        moved = [child, *(row for row in below if row.thread != thread)]
        rows = [{"this": row.seq, "thread": thread, "change": change} for row in moved]
        connection.execute(_REVISE, rows)
        connection.execute(
            update(messages)
            .where(_c.seq == number)
            .values(
                parent=parent.id if parent else None,
                confidence=1.0,
                decided_by=PERSON,
                reason=None,
                stage=Stage.FINAL.value if child.stage == Stage.FINAL else Stage.SETTLED.value,
            )
        )

        shard = select(shards.c.publishing).filter_by(origin=key.origin, shard=child.shard)
        sent = [{"message": row.seq} for row in moved if row.stage == Stage.FINAL]
        if sent and connection.scalar(shard):
            connection.execute(insert(outbox), sent)
        mark_amended(connection, [key], change)
    return len(moved)


def _descendants(ancestor: AnyRow, rows: list[AnyRow]) -> list[AnyRow]:
    children: dict[str, list[AnyRow]] = {}
    for row in rows:
        if row.seq != ancestor.seq:
            children.setdefault(row.parent, []).append(row)
    found = [ancestor]
    for row in found:
        found += children.pop(row.id, [])
    return sorted(found[1:], key=lambda row: row.seq)
