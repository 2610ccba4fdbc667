"""Messages with their links, and the gaps between them."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    serial = sa.BigInteger().with_variant(sa.Integer, "sqlite")
    time = sa.DateTime(timezone=True)
    op.create_table(
        "messages",
        sa.Column("seq", serial, primary_key=True),
        sa.Column("origin", sa.Text, nullable=False),
        sa.Column("channel", sa.Text, nullable=False),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("speaker", sa.Text, nullable=False),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("time", time, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("reply_to", sa.Text),
        sa.Column("in_thread", sa.Boolean, nullable=False),
        sa.Column("parent", sa.Text),
        sa.Column("thread", sa.Text, nullable=False),
        sa.Column("confidence", sa.Double, nullable=False),
        sa.Column("decided_by", sa.Text, nullable=False),
        sa.Column("stage", sa.Text, nullable=False),
        sa.Column("clock", sa.Double, nullable=False),
        sa.Column("revision", sa.Integer, nullable=False),
        sa.UniqueConstraint("origin", "channel", "id", name="messages_identity"),
        sqlite_autoincrement=True,
    )
    op.create_index("messages_by_channel", "messages", ["origin", "channel", "seq"])
    op.create_index("messages_by_thread", "messages", ["origin", "channel", "thread"])
    waiting = sa.text("stage != 'final'")
    op.create_index(
        "messages_not_final", "messages", ["seq"], sqlite_where=waiting, postgresql_where=waiting
    )
    op.create_table(
        "gaps",
        sa.Column("seq", serial, primary_key=True),
        sa.Column("origin", sa.Text, nullable=False),
        sa.Column("channel", sa.Text, nullable=False),
        sa.Column("started", time, nullable=False),
        sa.Column("ended", time, nullable=False),
        sa.Column("reason", sa.Text, nullable=False),
    )
