"""Between the core's types and rows of `messages`."""

from typing import Any

from sqlalchemy import ColumnElement, Insert, Table, select

from unbraid.core.delivery import DELETED
from unbraid.core.message import Assignment, ChannelKey, Message, Post, Stage
from unbraid.storage.database import AnyRow, Database
from unbraid.storage.tables import messages

_MESSAGE, _LINK = Message.__match_args__, Assignment.__match_args__[1:]

#: The query whose rows `to_message` and `to_assignment` read.
ASSIGNMENTS = select(*(messages.c[name] for name in (*_MESSAGE, *_LINK)), messages.c.seq)


def in_channel(key: ChannelKey, table: Table = messages) -> ColumnElement[bool]:
    return (table.c.origin == key.origin) & (table.c.channel == key.channel)


def insert_messages(database: Database) -> Insert:
    """With RETURNING, many rows go in one statement. FTS5 writes itself out after each."""
    return database.insert_new(messages).returning(messages.c.seq)


def link_columns(assignment: Assignment) -> dict[str, Any]:
    """All that a decoder decides. Only a correction changes the revision."""
    columns = {name: getattr(assignment, name) for name in _LINK if name != "revision"}
    return columns | {"stage": assignment.stage.value}


def to_row(assignment: Assignment) -> dict[str, Any]:
    message = assignment.message
    row = {name: getattr(message, name) for name in _MESSAGE} | link_columns(assignment)
    return row | {"revision": assignment.revision, "edited": DELETED if message.is_erased else None}


def to_message(row: AnyRow) -> Message:
    return Message(*row[: len(_MESSAGE)])


def to_assignment(row: AnyRow) -> Assignment:
    parent, thread, confidence, decided_by, stage, *rest = row[len(_MESSAGE) :][: len(_LINK)]
    return Assignment(to_message(row), parent, thread, confidence, decided_by, Stage(stage), *rest)


def to_post(row: AnyRow) -> Post:
    return Post(row.seq, to_assignment(row))
