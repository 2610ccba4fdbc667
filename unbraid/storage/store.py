"""Every read and write of messages. Each method is one transaction, and blocks."""

import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

from sqlalchemy import ColumnElement, Connection, Executable, Row, bindparam, insert, select, update
from sqlalchemy.dialects import sqlite

from unbraid.core.gap import Gap
from unbraid.core.message import Assignment, ChannelKey, Message, Stage
from unbraid.storage.database import open_database, transaction
from unbraid.storage.tables import NOT_FINAL, gaps, messages

_c = messages.c
_MESSAGE, _LINK = Message.__match_args__, Assignment.__match_args__[1:]
_SELECT = select(*(_c[name] for name in (*_MESSAGE, *_LINK)), _c.seq)
_IS_THIS = [_c[name] == bindparam(f"this_{name}") for name in ("origin", "channel", "id")]
_FIND = _SELECT.where(*_IS_THIS, _c.stage != Stage.RECEIVED.value)
_RELINK = update(messages).where(*_IS_THIS, NOT_FINAL)
_PAGE = 2000
_Row = Row[*tuple[Any, ...]]


class Store:
    def __init__(self, location: str, create: bool = True) -> None:
        self._engine = open_database(location, create)
        self._insert = sqlite.insert(messages).on_conflict_do_nothing()
        self._one_writer = threading.Lock()  # SQLite would have the second one sleep and poll

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._engine.dispose()

    def receive(self, arrived: Sequence[Message], unheard: Sequence[Gap] = ()) -> None:
        """Store messages that have no link yet, and gaps. A message already here is left alone."""
        with self._writing() as connection:
            for gap in unheard:
                _insert_gap(connection, gap)
            if arrived:
                connection.execute(self._insert, [_to_row(_undecided(each)) for each in arrived])

    def add(self, assignments: Sequence[Assignment]) -> None:
        """Store messages with their links. A message already here is left alone."""
        with self._writing() as connection:
            connection.execute(self._insert, [_to_row(each) for each in assignments])

    def save(self, assignments: Collection[Assignment]) -> None:
        """Give stored messages their latest links. A final link is left alone."""
        rows = [
            _this(each.message.key, each.message.id) | _link_columns(each) for each in assignments
        ]
        with self._writing() as connection:
            connection.execute(_RELINK, rows)

    def undecided(self, origins: Collection[str], limit: int) -> list[Message]:
        """The oldest messages that have no link yet."""
        query = _SELECT.where(NOT_FINAL, _c.stage == Stage.RECEIVED.value, _from(origins))
        return [_to_message(row) for row in self._read(query.order_by(_c.seq).limit(limit))]

    def waiting_channels(self, origins: Collection[str]) -> list[ChannelKey]:
        query = select(_c.origin, _c.channel).where(NOT_FINAL, _from(origins)).order_by(_c.seq)
        with transaction(self._engine) as connection:
            return list(dict.fromkeys(ChannelKey(*row) for row in connection.execute(query)))

    def find(self, key: ChannelKey, message_id: str) -> Assignment | None:
        """A message's link. One that has none yet is as good as not here."""
        rows = self._read(_FIND, _this(key, message_id))
        return _to_assignment(rows[0]) if rows else None

    def recent(self, key: ChannelKey, history: int) -> list[Assignment]:
        """The last final assignment, those after it, and `history` before it; oldest first."""
        newest_first = _SELECT.where(*_in(key)).order_by(_c.seq.desc())
        last_final = self._read(newest_first.where(_c.stage == Stage.FINAL.value).limit(1))
        seq = last_final[0].seq if last_final else 0
        rows = [
            *self._read(newest_first.where(_c.seq >= seq, _c.stage != Stage.RECEIVED.value)),
            *self._read(newest_first.where(_c.seq < seq, ~_c.in_thread).limit(history)),
        ]
        return [_to_assignment(row) for row in reversed(rows)]

    def channels(self) -> list[ChannelKey]:
        query = select(_c.origin, _c.channel).distinct().order_by(_c.origin, _c.channel)
        return [ChannelKey(*row) for row in self._read(query)]

    def export(self, channels: Collection[str] | None = None) -> Iterator[Assignment]:
        """In order of arrival, a page a transaction, so that a slow reader holds nothing up."""
        query = _SELECT.where(_c.seq > bindparam("after")).order_by(_c.seq).limit(_PAGE)
        if channels is not None:
            query = query.where(_c.channel.in_(channels))
        after = 0
        while rows := self._read(query, {"after": after}):
            yield from map(_to_assignment, rows)
            after = rows[-1].seq

    def _read(self, query: Executable, values: dict[str, Any] | None = None) -> Sequence[_Row]:
        with transaction(self._engine) as connection:
            return connection.execute(query, values).all()

    @contextmanager
    def _writing(self) -> Iterator[Connection]:
        with self._one_writer, transaction(self._engine) as connection:
            yield connection


def _in(key: ChannelKey) -> tuple[ColumnElement[bool], ...]:
    return _c.origin == key.origin, _c.channel == key.channel


def _from(origins: Collection[str]) -> ColumnElement[bool]:
    # An expression, lest the planner walk an origin's whole history instead of the partial index.
    return (_c.origin + "").in_(origins)


def _this(key: ChannelKey, message_id: str) -> dict[str, Any]:
    return {"this_origin": key.origin, "this_channel": key.channel, "this_id": message_id}


def _insert_gap(connection: Connection, gap: Gap) -> None:
    last_heard = select(_c.time).where(*_in(gap.key)).order_by(_c.seq.desc()).limit(1)
    if started := gap.start or connection.scalar(last_heard):  # a new channel has no gap
        row = {"started": started, "ended": gap.end, "reason": gap.reason}
        connection.execute(insert(gaps), gap.key._asdict() | row)


def _undecided(message: Message) -> Assignment:
    return Assignment(message, None, message.id, 0.0, "pending", Stage.RECEIVED, 0.0)


def _link_columns(assignment: Assignment) -> dict[str, Any]:
    return {name: getattr(assignment, name) for name in _LINK} | {"stage": assignment.stage.value}


def _to_row(assignment: Assignment) -> dict[str, Any]:
    return {name: getattr(assignment.message, name) for name in _MESSAGE} | _link_columns(
        assignment
    )


def _to_message(row: _Row) -> Message:
    return Message(*row[: len(_MESSAGE)])


def _to_assignment(row: _Row) -> Assignment:
    parent, thread, confidence, decided_by, stage, clock, revision = row[len(_MESSAGE) : -1]
    return Assignment(
        _to_message(row), parent, thread, confidence, decided_by, Stage(stage), clock, revision
    )
