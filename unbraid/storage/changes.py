"""Every commit that changes a link or a text has a number, which it writes into those rows.

The counter's row stays locked until the commit, so numbers become visible in order, and a reader
misses nothing. To avoid deadlock, lock the privacy row first, the counter next, and messages last.
"""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, select, tuple_, update

from unbraid.core.message import ChannelKey, StoredMessage
from unbraid.storage.database import Database
from unbraid.storage.rows import LINKED, among, to_stored
from unbraid.storage.tables import changes, channels, messages

_c = messages.c
_LATEST = select(changes.c.latest)
_NEXT = update(changes).values(latest=changes.c.latest + 1).returning(changes.c.latest)


class Cursor(NamedTuple):
    """A position in the order of changes. With no `seq`, it is after every row of that change."""

    change: int
    seq: int | None = None

    def is_before(self, change: ColumnElement[int], seq: ColumnElement[int]) -> ColumnElement[bool]:
        return change > self.change if self.seq is None else tuple_(change, seq) > self


def next_change(connection: Connection) -> int:
    number: int = connection.execute(_NEXT).scalar_one()
    return number


def next_revision(connection: Connection) -> int:
    """Number a change that a reader cannot follow from the changed rows of one channel.

    These are edits, erasures, deletions, and new names or numbers.
    """
    number: int = connection.execute(_NEXT.values(revised=changes.c.latest + 1)).scalar_one()
    return number


def lock_counter(connection: Connection) -> None:
    """Keep other writers out as `next_change` does, in a commit that changes no link or text."""
    connection.execute(update(changes).values(latest=changes.c.latest))


def mark_amended(connection: Connection, keys: Collection[ChannelKey], change: int) -> None:
    """Make any daemon that has these channels in memory read them again before it writes."""
    these = tuple_(channels.c.origin, channels.c.channel).in_(keys)
    connection.execute(update(channels).where(these).values(amended=change))


def latest(database: Database) -> int:
    number: int = database.read(_LATEST)[0].latest
    return number


def last_revision(database: Database) -> int:
    number: int = database.read(select(changes.c.revised))[0].revised
    return number


def since(
    database: Database,
    cursor: Cursor,
    origin: str | None,
    channel: str | None,
    limit: int,
    keys: Collection[ChannelKey] | None = None,
) -> list[tuple[Cursor, StoredMessage]]:
    """Return the current state of the messages that changed after the cursor."""
    later = cursor.is_before(_c.change, _c.seq), *in_only(origin, channel), among(keys)
    query = LINKED.add_columns(_c.change).where(*later).order_by(_c.change, _c.seq)
    rows = database.read(query.limit(limit))
    return [(Cursor(row.change, row.seq), to_stored(row)) for row in rows]


def in_only(origin: str | None, channel: str | None) -> list[ColumnElement[bool]]:
    # `+ ""` stops the planner from using the channel's index, and so scanning its whole history.
    return [c + "" == n for c, n in ((_c.origin, origin), (_c.channel, channel)) if n is not None]
