"""What Slack, Kafka and MQTT need: channels, shards, edits, an outbox and rejects."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    serial = sa.BigInteger().with_variant(sa.Integer, "sqlite")
    op.add_column("messages", sa.Column("shard", sa.Text, nullable=False, server_default=""))
    op.add_column("messages", sa.Column("edited", sa.Double))
    op.drop_index("messages_not_final")
    waiting = sa.text("stage != 'final'")
    op.create_index(
        "messages_not_final",
        "messages",
        ["stage", "seq"],
        sqlite_where=waiting,
        postgresql_where=waiting,
    )
    op.create_table(
        "channels",
        sa.Column("origin", sa.Text, primary_key=True),
        sa.Column("channel", sa.Text, primary_key=True),
        sa.Column("shard", sa.Text, nullable=False),
        sa.Column("stray_shard", sa.Text),
        sa.Column("title", sa.Text),
        sa.Column("bookmark", sa.Text),
    )
    op.create_table(
        "shards",
        sa.Column("origin", sa.Text, primary_key=True),
        sa.Column("shard", sa.Text, primary_key=True),
        sa.Column("owner", sa.Text, nullable=False),
    )
    op.create_table(
        "outbox",
        sa.Column("seq", serial, primary_key=True),
        sa.Column("message", sa.BigInteger, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "rejects",
        sa.Column("seq", serial, primary_key=True),
        sa.Column("origin", sa.Text, nullable=False),
        sa.Column("place", sa.Text, nullable=False),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("payload", sa.LargeBinary, nullable=False),
        sa.Column("time", sa.DateTime(timezone=True), nullable=False),
        sa.UniqueConstraint("origin", "place", name="rejects_identity"),
    )
