"""Fills the derived tables from the stored messages, after a migration or with a new model."""

from collections.abc import Callable
from itertools import groupby

from sqlalchemy import Connection, delete, func, select, tuple_, update

from unbraid.storage import derived
from unbraid.storage.changes import lock_counter
from unbraid.storage.database import Database
from unbraid.storage.derived.channel import Change
from unbraid.storage.privacy import lock_rules
from unbraid.storage.rows import LINKED, to_stored
from unbraid.storage.tables import activity, derivation, messages, questions, threads

#: Raise this whenever the same messages would give other rows, as with a new question model.
VERSION = 1
#: It is called with how many messages are done, and how many there are.
OnProgress = Callable[[int, int], None]

_PAGE = 2000
_c = messages.c
_PLACE = _c.origin, _c.channel, _c.seq


def fill(database: Database, on_progress: OnProgress) -> None:
    """Commit one page at a time, so that it can be interrupted, or shared by several processes."""
    (state,) = database.read(select(derivation))
    if (state.version, state.next_seq) == (VERSION, None):
        return
    total, is_filled = database.read(select(func.count()).select_from(messages))[0][0], False
    while not is_filled:
        with database.writing() as connection:
            lock_rules(connection)
            lock_counter(connection)
            done, is_filled = _fill_page(connection)
        if total:
            on_progress(total if is_filled else done, total)


def _fill_page(connection: Connection) -> tuple[int, bool]:
    state = connection.execute(select(derivation)).one()
    if state.version != VERSION:
        for table in (threads, questions, activity):
            connection.execute(delete(table))
        start = {"next_origin": "", "next_channel": "", "next_seq": 0, "done": 0}
        connection.execute(update(derivation).values(version=VERSION, **start))
        return 0, False
    if state.next_seq is None:
        return state.done, True
    onward = tuple_(*_PLACE) >= (state.next_origin, state.next_channel, state.next_seq)
    rows = connection.execute(LINKED.where(onward).order_by(*_PLACE).limit(_PAGE + 1)).all()
    page, rest = list(map(to_stored, rows[:_PAGE])), rows[_PAGE:]
    for _, group in groupby(page, lambda each: each.message.key):
        its = list(group)
        changes = (Change(None, each) for each in its)
        derived.update(connection, changes, with_events=False, up_to=its[-1].number)
    names = "next_origin", "next_channel", "next_seq"
    place = (rest[0].origin, rest[0].channel, rest[0].seq) if rest else (None, None, None)
    done = state.done + len(page)
    connection.execute(update(derivation).values(done=done, **dict(zip(names, place, strict=True))))
    return done, not rest
