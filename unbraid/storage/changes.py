"""Every commit that changes a link or a text has a number, which it writes into those rows.

`changes.latest` is a number up to which every such commit has ended, so a reader that stops there
misses nothing. Most writers lock the counter for themselves, and raise `latest` in their commit.
On PostgreSQL, daemons' commits of links share that lock and can end in any order, so they call
`raise_latest` afterwards.

To avoid deadlock, lock the privacy row, then the counter, then channels' rows, then other rows.
Intake holds a channel's row while it waits for any commit that changes a message which it repeats.
"""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, bindparam, func, select, text, tuple_, update

from unbraid.core.message import ChannelKey, StoredMessage
from unbraid.storage.database import Database
from unbraid.storage.rows import LINKED, among, to_stored
from unbraid.storage.tables import changes, channels, messages

_c = messages.c
_LATEST = select(changes.c.latest)
_NEXT = update(changes).values(latest=changes.c.latest + 1).returning(changes.c.latest)
_LOCK_ROW = update(changes).values(latest=changes.c.latest)
_TOUCH = update(messages).where(_c.seq == bindparam("number")).values(change=bindparam("new"))

# These are keys of PostgreSQL's advisory locks. _COUNTER is the counter's lock. A commit that
# shares it also locks the key _UNDER_WAY + N, where N is the last number taken before its own. So
# the lowest such key in `pg_locks` gives a number up to which every commit has ended.
_COUNTER, _UNDER_WAY = 0x756E << 48, 0x756F << 48
_LOCK = text(f"SELECT pg_advisory_xact_lock({_COUNTER})")
_SHARE = text(f"SELECT pg_advisory_xact_lock_shared({_COUNTER})")
_TAKE_SHARED = text(f"""
    SELECT nextval('change_numbers') FROM (
        SELECT pg_advisory_xact_lock_shared({_COUNTER}),
            pg_advisory_xact_lock_shared({_UNDER_WAY} + last_value)
        FROM change_numbers OFFSET 0
    ) AS locked
""")
_NEXT_IN_SEQUENCE = _NEXT.values(latest=func.nextval("change_numbers"))
# A crash can lose the commit of `raise_latest`, since the next one makes up for it.
_LAST_TAKEN = text(
    f"SELECT last_value, pg_advisory_xact_lock_shared({_COUNTER}), "
    "set_config('synchronous_commit', 'off', true) FROM change_numbers"
)
_RAISE_LATEST = text(f"""
    WITH ended AS (
        SELECT least(min((classid::bigint << 32) + objid::bigint - {_UNDER_WAY}), :taken) AS number
        FROM pg_locks
        WHERE locktype = 'advisory' AND objsubid = 1 AND classid::bigint >> 16 = {_UNDER_WAY >> 48}
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
    )
    UPDATE changes SET latest = number FROM ended WHERE latest < number
""")


class Cursor(NamedTuple):
    """A position in the order of changes. With no `seq`, it is after every row of that change."""

    change: int
    seq: int | None = None

    def is_before(self, change: ColumnElement[int], seq: ColumnElement[int]) -> ColumnElement[bool]:
        return change > self.change if self.seq is None else tuple_(change, seq) > self


def next_change(connection: Connection) -> int:
    """Number this commit, and keep out all others that change links or texts until it ends."""
    if _has_sequence(connection):
        connection.execute(_LOCK)
    statement = _NEXT_IN_SEQUENCE if _has_sequence(connection) else _NEXT
    number: int = connection.execute(statement).scalar_one()
    return number


def next_shared_change(connection: Connection) -> int:
    """Number a commit to channels that no other daemon writes to. Then call `raise_latest`."""
    statement = _TAKE_SHARED if _has_sequence(connection) else _NEXT
    number: int = connection.execute(statement).scalar_one()
    return number


def raise_latest(database: Database) -> None:
    """Raise `latest` to just below the oldest commit that is still under way."""
    if not database.file:
        with database.writing() as connection:
            connection.execute(_RAISE_LATEST, {"taken": connection.scalar(_LAST_TAKEN)})


def next_revision(connection: Connection) -> int:
    """Number a change that a reader cannot follow from the changed rows of one channel.

    These are edits, erasures, deletions, and new names or numbers.
    """
    connection.execute(update(changes).values(revised=(number := next_change(connection))))
    return number


def lock_counter(connection: Connection, shared: bool = False) -> None:
    """Take the counter's lock, in a commit that changes no link or text."""
    connection.execute((_SHARE if shared else _LOCK) if _has_sequence(connection) else _LOCK_ROW)


def _has_sequence(connection: Connection) -> bool:
    return connection.dialect.name == "postgresql"


def touch(connection: Connection, number: int, change: int) -> None:
    """Make a message count as changed, because what is known of its thread has changed."""
    connection.execute(_TOUCH, {"number": number, "new": change})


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
