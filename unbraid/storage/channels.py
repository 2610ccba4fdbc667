"""Describes and renames whole channels. `erasure.py` deletes them."""

from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, literal, select, update

from unbraid.core.errors import InputError
from unbraid.core.message import ChannelKey
from unbraid.storage import bulk, queries, tables
from unbraid.storage.changes import mark_amended, next_revision
from unbraid.storage.database import Database
from unbraid.storage.privacy import lock_rules
from unbraid.storage.rows import in_channel
from unbraid.storage.tables import channels, messages, optouts

_c = messages.c
_BY_CHANNEL = (
    messages,
    tables.gaps,
    tables.threads,
    tables.questions,
    tables.activity,
    tables.similar_texts,
    tables.backlog,
)


class Extent(NamedTuple):
    messages: int
    first_time: datetime
    last_time: datetime


def extent(database: Database, key: ChannelKey) -> Extent:
    times = select(_c.time).where(in_channel(key)).limit(1)
    ends = (times.order_by(order).scalar_subquery() for order in (_c.seq, _c.seq.desc()))
    return Extent(queries.count(database, key), *database.read(select(*ends))[0])


def live(database: Database) -> set[ChannelKey]:
    """Return the channels that a connector has delivered."""
    return {
        ChannelKey(*row) for row in database.read(select(channels.c.origin, channels.c.channel))
    }


def rename(database: Database, new_keys: Mapping[ChannelKey, ChannelKey]) -> None:
    """Rename all the channels or none. Their messages keep their ids and numbers."""
    with database.writing() as connection:
        lock_rules(connection, exclusive=True)
        change = next_revision(connection)
        for old, new in new_keys.items():
            if connection.scalar(select(literal(1)).where(in_channel(new)).limit(1)):
                raise InputError(f"{new.origin} has a channel {new.channel} already")
            changed = {name: n for name, o, n in zip(old._fields, old, new, strict=True) if o != n}
            for table in _BY_CHANNEL:
                connection.execute(update(table).where(in_channel(old, table)).values(changed))
            _copy(connection, old, new)
        mark_amended(connection, [*new_keys, *new_keys.values()], change)


def _copy(connection: Connection, old: ChannelKey, new: ChannelKey) -> None:
    """Copy a live channel's row, and the opt-outs. A connector may still use the old rows."""
    its = select(channels.c.shard, channels.c.title).where(in_channel(old, channels))
    keeps_title = old.channel == new.channel
    rows = [
        (*new, shard, title if keeps_title else None) for shard, title in connection.execute(its)
    ]
    bulk.insert(connection, channels, ("origin", "channel", "shard", "title"), rows)
    theirs = connection.execute(select(optouts).filter_by(origin=old.origin))
    bulk.insert(connection, optouts, optouts.c.keys(), [(new.origin, *row[1:]) for row in theirs])
