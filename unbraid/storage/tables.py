"""The current schema, except for the full-text index. Every change here needs a migration."""

from datetime import UTC, datetime

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Dialect,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
    text,
)


class UtcTime(TypeDecorator[datetime]):
    """SQLite keeps no zone, so times go in as UTC and are marked so on the way out."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


_SERIAL = BigInteger().with_variant(Integer, "sqlite")
#: A query uses the partial index only if it has exactly this condition.
NOT_FINAL = text("stage != 'final'")

metadata = MetaData()

messages = Table(
    "messages",
    metadata,
    Column("seq", _SERIAL, primary_key=True),  # It gives the order of arrival.
    Column("origin", Text, nullable=False),
    Column("channel", Text, nullable=False),
    Column("id", Text, nullable=False),
    Column("speaker", Text, nullable=False),
    Column("text", Text, nullable=False),
    Column("time", UtcTime, nullable=False),
    Column("kind", Text, nullable=False),
    Column("reply_to", Text),
    Column("in_thread", Boolean, nullable=False),
    Column("parent", Text),
    Column("thread", Text, nullable=False),
    Column("confidence", Double, nullable=False),
    Column("decided_by", Text, nullable=False),
    Column("stage", Text, nullable=False),
    Column("clock", Double, nullable=False),
    Column("revision", Integer, nullable=False),
    Column("shard", Text, nullable=False, server_default=""),  # Always the channel's shard.
    Column("edited", Double),  # The stamp of the edit that `text` comes from.
    Column("reason", Text),
    Column("account", Text),
    Column("change", BigInteger),  # The last change to its link or text: see changes.py.
    UniqueConstraint("origin", "channel", "id", name="messages_identity"),
    Index("messages_by_channel", "origin", "channel", "seq"),
    Index("messages_by_thread", "origin", "channel", "thread"),
    Index("messages_by_change", "change", "seq"),
    Index("messages_not_final", "stage", "seq", sqlite_where=NOT_FINAL, postgresql_where=NOT_FINAL),
    sqlite_autoincrement=True,
)

gaps = Table(
    "gaps",
    metadata,
    Column("seq", _SERIAL, primary_key=True),
    Column("origin", Text, nullable=False),
    Column("channel", Text, nullable=False),
    Column("started", UtcTime, nullable=False),
    Column("ended", UtcTime, nullable=False),
    Column("reason", Text, nullable=False),
)

# The channels of connectors. Each belongs to the shard that first delivered it.
channels = Table(
    "channels",
    metadata,
    Column("origin", Text, primary_key=True),
    Column("channel", Text, primary_key=True),
    Column("shard", Text, nullable=False),
    Column("stray_shard", Text),  # A second shard that delivered it, if a topic is badly keyed.
    Column("title", Text),
    Column("bookmark", Text),
    Column("amended", BigInteger),  # The last change that was a correction or an erasure.
    Index("channels_by_amendment", "amended"),
)

# Which daemon may write links for each shard: a Kafka partition, or the whole of another origin.
shards = Table(
    "shards",
    metadata,
    Column("origin", Text, primary_key=True),
    Column("shard", Text, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("publishing", Boolean),  # Whether its final links go to an output topic.
)

# Final assignments that have yet to reach an output topic.
outbox = Table(
    "outbox",
    metadata,
    Column("seq", _SERIAL, primary_key=True),
    Column("message", BigInteger, nullable=False),  # The message's `seq`.
    sqlite_autoincrement=True,
)

# What was asked, by words and by meaning: see similar.py.
similar_texts = Table(
    "similar_texts",
    metadata,
    Column("number", _SERIAL, primary_key=True, autoincrement=False),  # The message's `seq`.
    Column("origin", Text, nullable=False),
    Column("channel", Text, nullable=False),
    Column("terms", Text, nullable=False),  # Each term has a space before it and after it.
    Column("text", Text, nullable=False),
    Column("encoder", Text, nullable=False, server_default=""),  # What made the next two, if any.
    Column("code", Text),
    Column("vector", LargeBinary),
    Index("similar_by_encoder", "encoder", "number"),
    Index("similar_codes", "encoder", "origin", "channel", "number", "code"),
)

rejects = Table(
    "rejects",
    metadata,
    Column("seq", _SERIAL, primary_key=True),
    Column("origin", Text, nullable=False),
    Column("place", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("payload", LargeBinary, nullable=False),
    Column("time", UtcTime, nullable=False),
    UniqueConstraint("origin", "place", name="rejects_identity"),
)

optouts = Table(
    "optouts",
    metadata,
    Column("origin", Text, primary_key=True),
    Column("name", Text, primary_key=True),  # Case-folded.
    Column("is_account", Boolean, primary_key=True),
    Column("until", UtcTime),  # When the opt-out ends, or NULL if it has no end.
)

# This table has one row, which also serves as a lock: see privacy.py.
privacy = Table(
    "privacy",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("horizon", UtcTime),
)

# This table has one row, which counts the changes: see changes.py.
changes = Table(
    "changes",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("latest", BigInteger, nullable=False),
)
