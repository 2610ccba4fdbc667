"""Stored threads, questions, marks and events. The store fills the new tables when it opens."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

_SERIAL = sa.BigInteger().with_variant(sa.Integer, "sqlite")
_TIME = sa.DateTime(timezone=True)
_PLACE = ["origin", "channel"]


def upgrade() -> None:
    op.drop_index("messages_by_thread")
    op.create_index("messages_by_thread", "messages", [*_PLACE, "thread", "seq"])
    op.create_index("messages_by_speaker", "messages", [*_PLACE, sa.text("lower(speaker)"), "seq"])
    has_account = _where("account IS NOT NULL")
    op.create_index("messages_by_account", "messages", [*_PLACE, "account", "seq"], **has_account)
    op.add_column("outbox", sa.Column("event", sa.BigInteger))
    op.add_column("outbox", sa.Column("destination", sa.Text))
    op.create_index("outbox_by_destination", "outbox", ["destination", "seq"])
    op.add_column("optouts", sa.Column("follows", sa.Text))
    _create_derived_tables()
    op.create_table(
        "marks",
        sa.Column("number", _SERIAL, primary_key=True, autoincrement=False),
        sa.Column("status", sa.Text),
        sa.Column("answer", sa.BigInteger),
        sa.Index("marks_by_answer", "answer"),
    )
    op.create_table(
        "events",
        sa.Column("seq", _SERIAL, primary_key=True),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("number", sa.BigInteger, nullable=False),
        sa.Column("time", _TIME, nullable=False),
        sa.Column("announced", sa.BigInteger),
        sa.Index("events_by_number", "number"),
        sa.Index("events_by_change", "announced", "seq"),
        sa.Index("events_queued", "kind", "time", **_where("announced IS NULL")),
        sqlite_autoincrement=True,
    )
    if op.get_bind().dialect.name == "postgresql":
        # Otherwise the planner's statistics would keep samples of erased and deleted text.
        for column in ("title", "checkpoint"):
            op.execute(f"ALTER TABLE threads ALTER {column} SET STATISTICS 0")


def _create_derived_tables() -> None:
    op.create_table(
        "threads",
        *(sa.Column(name, sa.Text, primary_key=True) for name in (*_PLACE, "thread")),
        sa.Column("number", sa.BigInteger, nullable=False),
        sa.Column("last_number", sa.BigInteger, nullable=False),
        sa.Column("title", sa.Text, nullable=False),
        sa.Column("participants", sa.JSON, nullable=False),
        sa.Column("size", sa.Integer, nullable=False),
        sa.Column("spoken", sa.Integer, nullable=False),
        sa.Column("is_exchange", sa.Boolean, nullable=False),
        sa.Column("first_time", _TIME, nullable=False),
        sa.Column("last_time", _TIME, nullable=False),
        sa.Column("checkpoint", sa.LargeBinary),
        sa.Index("threads_by_activity", *_PLACE, "last_number", **_where("spoken > 1")),
    )
    op.create_table(
        "questions",
        sa.Column("number", _SERIAL, primary_key=True, autoincrement=False),
        *(sa.Column(name, sa.Text, nullable=False) for name in (*_PLACE, "id", "thread", "asker")),
        sa.Column("account", sa.Text),
        sa.Column("asked", sa.Double, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("answer", sa.Text),
        sa.Column("helper", sa.Text),
        sa.Column("wait", sa.Double),
        sa.Column("marked", sa.Boolean, nullable=False),
        sa.Column("last_in_thread", sa.BigInteger, nullable=False),
        sa.Column("last_with_asker", sa.BigInteger, nullable=False),
        sa.Index("questions_by_channel", *_PLACE, "number"),
        sa.Index("questions_by_thread", *_PLACE, "thread", "number"),
        sa.Index("questions_by_evidence", *_PLACE, "thread", "last_in_thread"),
        sa.Index("questions_by_time", *_PLACE, "asked", "status", "wait", "helper"),
    )
    op.create_table(
        "activity",
        *(sa.Column(name, sa.Text, primary_key=True) for name in _PLACE),
        sa.Column("hour", sa.BigInteger, primary_key=True),
        sa.Column("messages", sa.Integer, nullable=False),
    )
    derivation = op.create_table(
        "derivation",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("done", sa.BigInteger, nullable=False),
        sa.Column("next_origin", sa.Text),
        sa.Column("next_channel", sa.Text),
        sa.Column("next_seq", sa.BigInteger),
    )
    op.bulk_insert(derivation, [{"id": 1, "version": 0, "done": 0}])


def _where(condition: str) -> dict[str, Any]:
    return {"sqlite_where": sa.text(condition), "postgresql_where": sa.text(condition)}
