"""The current schema, except for the full-text indexes. Every change here needs a migration."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import (
    JSON,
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
    TextClause,
    TypeDecorator,
    UniqueConstraint,
    column,
    func,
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
HAS_REPLY = text("spoken > 1")
QUEUED = text("announced IS NULL")
_HAS_ACCOUNT = text("account IS NOT NULL")


def _where(condition: TextClause) -> dict[str, Any]:
    return {"sqlite_where": condition, "postgresql_where": condition}


metadata = MetaData()

messages = Table(
    "messages",
    metadata,
    Column("seq", _SERIAL, primary_key=True),  # It gives the order within a channel.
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
    Index("messages_by_thread", "origin", "channel", "thread", "seq"),
    Index("messages_by_speaker", "origin", "channel", func.lower(column("speaker")), "seq"),
    Index("messages_by_account", "origin", "channel", "account", "seq", **_where(_HAS_ACCOUNT)),
    Index("messages_by_change", "change", "seq"),
    Index("messages_not_final", "stage", "seq", **_where(NOT_FINAL)),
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

# Final assignments and events that have yet to reach an output topic or the webhook.
outbox = Table(
    "outbox",
    metadata,
    Column("seq", _SERIAL, primary_key=True),
    Column("message", BigInteger, nullable=False),  # The message's `seq`.
    Column("event", BigInteger),  # The event's `seq`, or NULL for an assignment.
    Column("destination", Text),  # Where an event goes.
    Index("outbox_by_destination", "destination", "seq"),
    sqlite_autoincrement=True,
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
    Column("follows", Text),  # The opted-out nick whose user changed to this one.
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
    Column("revised", BigInteger, nullable=False, server_default="0"),
)

# The next four tables follow from the messages and the marks: see derived/__init__.py.
threads = Table(
    "threads",
    metadata,
    Column("origin", Text, primary_key=True),
    Column("channel", Text, primary_key=True),
    Column("thread", Text, primary_key=True),
    Column("number", BigInteger, nullable=False),  # The `seq` of its first message.
    Column("last_number", BigInteger, nullable=False),
    Column("title", Text, nullable=False),
    Column("participants", JSON, nullable=False),
    Column("size", Integer, nullable=False),
    Column("spoken", Integer, nullable=False),  # Like `size`, without bots' messages.
    Column("is_exchange", Boolean, nullable=False),  # Two people say more than hello.
    Column("first_time", UtcTime, nullable=False),
    Column("last_time", UtcTime, nullable=False),
    Column("checkpoint", LargeBinary),  # See derived/threads.py.
    Index("threads_by_activity", "origin", "channel", "last_number", **_where(HAS_REPLY)),
)

questions = Table(
    "questions",
    metadata,
    Column("number", _SERIAL, primary_key=True, autoincrement=False),  # The message's `seq`.
    Column("origin", Text, nullable=False),
    Column("channel", Text, nullable=False),
    Column("id", Text, nullable=False),
    Column("thread", Text, nullable=False),
    Column("asker", Text, nullable=False),
    Column("account", Text),
    Column("asked", Double, nullable=False),  # The message's time, in seconds since the epoch.
    Column("status", Text, nullable=False),
    Column("answer", Text),  # The id of the message that answers.
    Column("helper", Text),  # Its speaker, unless that is the asker.
    Column("wait", Double),  # The seconds until someone else first answered.
    Column("marked", Boolean, nullable=False),  # Whether a person set the status.
    # No later message is evidence because it is in the thread, or because it involves the asker.
    Column("last_in_thread", BigInteger, nullable=False),
    Column("last_with_asker", BigInteger, nullable=False),
    Index("questions_by_channel", "origin", "channel", "number"),
    Index("questions_by_thread", "origin", "channel", "thread", "number"),
    Index("questions_by_evidence", "origin", "channel", "thread", "last_in_thread"),
    # This index has all that statistics read.
    Index("questions_by_time", "origin", "channel", "asked", "status", "wait", "helper"),
)

activity = Table(
    "activity",
    metadata,
    Column("origin", Text, primary_key=True),
    Column("channel", Text, primary_key=True),
    Column("hour", BigInteger, primary_key=True),  # In hours since the epoch.
    Column("messages", Integer, nullable=False),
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

# This table has one row, which says what worked the derived tables out: see derived/filling.py.
derivation = Table(
    "derivation",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("version", Integer, nullable=False),
)

# The channels whose derived tables lag behind their messages: see derived/backlog.py.
backlog = Table(
    "backlog",
    metadata,
    Column("origin", Text, primary_key=True),
    Column("channel", Text, primary_key=True),
    Column("start", BigInteger, nullable=False),
    Column("relinked", JSON, nullable=False),
    Column("is_live", Boolean, nullable=False),
    Column("token", BigInteger, nullable=False),
)

# What people have said of a question, which overrides the model.
marks = Table(
    "marks",
    metadata,
    Column("number", _SERIAL, primary_key=True, autoincrement=False),  # The message's `seq`.
    Column("status", Text),  # NULL means that it is not a question.
    Column("answer", BigInteger),  # The `seq` of the answer, or NULL to let the model choose.
    Index("marks_by_answer", "answer"),
)

# The new numbers of messages that made room for older ones: see numbering.py.
renumbered = Table(
    "renumbered",
    metadata,
    Column("old", _SERIAL, primary_key=True, autoincrement=False),
    Column("new", BigInteger, nullable=False),
)

events = Table(
    "events",
    metadata,
    Column("seq", _SERIAL, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("number", BigInteger, nullable=False),  # The `seq` of the message that it is about.
    Column("time", UtcTime, nullable=False),  # When it was queued, and later when announced.
    Column("announced", BigInteger),  # The change that announced it, or NULL while it is queued.
    Index("events_by_number", "number"),
    Index("events_by_change", "announced", "seq"),
    Index("events_queued", "kind", "time", **_where(QUEUED)),
    sqlite_autoincrement=True,
)
