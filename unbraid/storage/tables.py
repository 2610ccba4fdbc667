"""The schema as it is now. Every change to it needs a migration."""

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
#: A query must say this in so many words to use the partial index.
NOT_FINAL = text("stage != 'final'")

metadata = MetaData()

messages = Table(
    "messages",
    metadata,
    Column("seq", _SERIAL, primary_key=True),  # order of arrival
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
    UniqueConstraint("origin", "channel", "id", name="messages_identity"),
    Index("messages_by_channel", "origin", "channel", "seq"),
    Index("messages_by_thread", "origin", "channel", "thread"),
    Index("messages_not_final", "seq", sqlite_where=NOT_FINAL, postgresql_where=NOT_FINAL),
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
