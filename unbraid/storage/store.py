"""`Store` opens and migrates a database, and has the operations that need no lease. All block."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Self

from sqlalchemy import bindparam, select, text

from unbraid.core.delivery import ChannelInfo
from unbraid.core.errors import InputError
from unbraid.core.message import Assignment, ChannelKey, Message
from unbraid.core.privacy import OptOut, Person, PrivacyRules
from unbraid.storage import derived, exporting, schema
from unbraid.storage.changes import next_change
from unbraid.storage.database import Database
from unbraid.storage.derived.channel import Change
from unbraid.storage.derived.filling import OnProgress, fill
from unbraid.storage.privacy import lock_rules
from unbraid.storage.rows import (
    ASSIGNMENTS,
    IN_CHANNEL,
    LINKED,
    MESSAGES,
    in_channel,
    insert_messages,
    to_assignment,
    to_message,
    to_stored,
)
from unbraid.storage.tables import channels, messages

_c = messages.c
_FIND = ASSIGNMENTS.where(IN_CHANNEL, _c.id == bindparam("id"))
# This skips from each channel to the next through the index. DISTINCT would read every message.
_CHANNELS = text("""
    WITH RECURSIVE found (origin, channel) AS (
        SELECT origin, channel FROM messages
        WHERE seq = (SELECT seq FROM messages ORDER BY origin, channel LIMIT 1)
        UNION ALL
        SELECT onward.origin, onward.channel FROM found JOIN messages AS onward ON seq = coalesce(
            (SELECT seq FROM messages WHERE origin = found.origin AND channel > found.channel
                ORDER BY origin, channel LIMIT 1),
            (SELECT seq FROM messages WHERE origin > found.origin ORDER BY origin, channel LIMIT 1)
        )
    )
    SELECT origin, channel FROM found ORDER BY origin, channel
""")


class Store:
    def __init__(
        self,
        location: str,
        create: bool = True,
        on_progress: OnProgress = lambda *_: None,
        catch_up: bool = True,
    ) -> None:
        """`on_progress` follows the filling of the derived tables, which an upgrade can need.

        Without `catch_up`, it does not wait for the backlog that daemons have left.
        """
        self.database = database = Database(location)
        if not create and database.file and not database.file.is_file():
            raise InputError(f"{database.file}: no such database")
        try:
            with database.writing() as connection:
                if not create and schema.version(connection) is None:
                    raise InputError(f"{database.name}: not an Unbraid database")
                schema.migrate(connection)
            if database.file:  # Change the file's mode only once it is known to be ours.
                with database.writing() as connection:
                    connection.exec_driver_sql("PRAGMA journal_mode = WAL")  # Readers never block.
            fill(database, on_progress, live_too=catch_up)
        except BaseException:
            database.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()

    def add(
        self, assignments: Sequence[Assignment], opt_outs: Mapping[Person, OptOut] | None = None
    ) -> None:
        """Store messages with their links, as the privacy rules allow. Repeats are skipped.

        A caller that has already applied the rules gives the `opt_outs` that they left unsaved.
        """
        with self.database.writing() as connection:
            rules = lock_rules(connection, (each.message for each in assignments))
            rules.unsaved |= opt_outs or {}
            insert_messages(connection, rules, assignments, {}, change := next_change(connection))
            rows = connection.execute(LINKED.where(_c.change == change).order_by(_c.seq)).all()
            added = (Change(None, to_stored(row)) for row in rows)
            derived.update(connection, added, with_events=False)

    def rules(self) -> PrivacyRules:
        with self.database.writing() as connection:
            return lock_rules(connection, messages=None)

    def find(self, key: ChannelKey, message_id: str) -> Assignment | None:
        rows = self.database.read(_FIND, key._asdict() | {"id": message_id})
        return to_assignment(rows[0]) if rows else None

    def id_before_last(self, key: ChannelKey, count: int) -> str | None:
        """Return the id of the message before a channel's last `count`, if it has that many."""
        query = select(_c.id).where(in_channel(key)).order_by(_c.seq.desc())
        rows = self.database.read(query.offset(count).limit(1))
        return rows[0].id if rows else None

    def channels(self) -> list[ChannelKey]:
        """Return the channels that have at least one message."""
        return [ChannelKey(*row) for row in self.database.read(_CHANNELS)]

    def titles(self) -> dict[ChannelKey, str]:
        """Return the display names of the channels that are known by an id, as Slack's are."""
        query = select(channels.c.origin, channels.c.channel, channels.c.title)
        rows = self.database.read(query.where(channels.c.title.is_not(None)))
        return {ChannelKey(origin, channel): title for origin, channel, title in rows}

    def channel_infos(self, origin: str) -> list[ChannelInfo]:
        query = select(channels.c.channel, channels.c.title, channels.c.bookmark)
        query = query.where(channels.c.origin == origin, channels.c.bookmark.is_not(None))
        return [ChannelInfo(*row) for row in self.database.read(query)]

    def between(self, key: ChannelKey, lowest: str, highest: str) -> list[Message]:
        """Return a channel's messages in a range of ids, for platforms whose ids sort by time."""
        query = MESSAGES.where(in_channel(key), _c.id.between(lowest, highest))
        return list(map(to_message, self.database.read(query)))

    def last_heard(self, origin: str, shard: str) -> dict[ChannelKey, datetime]:
        """Return the time of the latest message of each channel that has come from a shard."""
        times = select(_c.time).where(_c.origin == origin, _c.channel == channels.c.channel)
        latest = times.order_by(_c.seq.desc()).limit(1).scalar_subquery()
        came = (channels.c.shard == shard) | (channels.c.stray_shard == shard)
        query = select(channels.c.channel, latest).where(channels.c.origin == origin, came)
        return {ChannelKey(origin, name): time for name, time in self.database.read(query) if time}

    def export(
        self,
        keys: Collection[ChannelKey] | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        on_progress: OnProgress = lambda *_: None,
    ) -> Iterator[Assignment]:
        """Yield in order of arrival. Each page is one transaction, to keep transactions short."""
        return exporting.assignments(self.database, keys, since, until, on_progress)


def inspect(location: str) -> tuple[str, list[str]]:
    """Return a database's state and any warnings about it, without creating or migrating it."""
    database = Database(location)
    if database.file and not database.file.exists():
        if not database.file.parent.is_dir():
            raise InputError(f"{database.file.parent}: no such folder")
        return f"{database.name} will be created", []
    try:
        with database.reading() as connection:
            version = schema.version(connection)
        if version != schema.latest():
            return f"{database.name} will be {'migrated' if version else 'set up'}", []
        strays = database.read(select(channels).where(channels.c.stray_shard.is_not(None)))
        return database.name, [
            f"{row.channel} of {row.origin} spans partitions {row.shard} and {row.stray_shard}"
            for row in strays
        ]
    finally:
        database.close()
