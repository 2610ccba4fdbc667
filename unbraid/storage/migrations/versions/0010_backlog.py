"""The channels whose derived tables lag behind, and PostgreSQL's sequence of change numbers."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.create_table(
        "backlog",
        sa.Column("origin", sa.Text, primary_key=True),
        sa.Column("channel", sa.Text, primary_key=True),
        sa.Column("start", sa.BigInteger, nullable=False),
        sa.Column("relinked", sa.JSON, nullable=False),
        sa.Column("is_live", sa.Boolean, nullable=False),
        sa.Column("token", sa.BigInteger, nullable=False),
    )
    op.execute("UPDATE derivation SET version = 0 WHERE next_seq IS NOT NULL")
    for name in ("done", "next_origin", "next_channel", "next_seq"):
        op.drop_column("derivation", name)
    if op.get_bind().dialect.name == "postgresql":
        op.execute("CREATE SEQUENCE change_numbers MINVALUE 0")
        op.execute("SELECT setval('change_numbers', latest) FROM changes")
