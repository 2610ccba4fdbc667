"""Brings the derived tables up to date when a database is opened.

They are empty after a migration, out of date with a new model, and may lag after a daemon's work.
"""

from collections.abc import Callable
from contextlib import suppress

from sqlalchemy import delete, func, select, update

from unbraid.core.errors import PermanentError
from unbraid.core.message import ChannelKey
from unbraid.storage import tables
from unbraid.storage.changes import lock_counter
from unbraid.storage.database import Database
from unbraid.storage.derived import backlog
from unbraid.storage.privacy import lock_rules
from unbraid.storage.tables import activity, derivation, messages, questions, threads

#: Raise this whenever the same messages would give other rows, as with a new question model.
VERSION = 1
#: It is called with how many messages are done, and how many there are.
OnProgress = Callable[[int, int], None]

_b, _c = tables.backlog.c, messages.c


def fill(database: Database, on_progress: OnProgress, live_too: bool = True) -> None:
    """Commit one page at a time, so that it can be interrupted, or shared by several processes.

    `live_too` includes what daemons have put off, unless this user may only read the database.
    """
    if database.read(select(derivation.c.version))[0].version != VERSION:
        _start_afresh(database)
    _work_off(database, False, on_progress)
    if live_too:
        with suppress(PermanentError):
            _work_off(database, True, on_progress)


def _start_afresh(database: Database) -> None:
    with database.writing() as connection:
        lock_rules(connection)
        lock_counter(connection)
        renewing = update(derivation).where(derivation.c.version != VERSION)
        if connection.execute(renewing.values(version=VERSION)).rowcount:
            for table in (threads, questions, activity):
                connection.execute(delete(table))
            keys = connection.execute(select(_c.origin, _c.channel).distinct())
            backlog.write(connection, {ChannelKey(*k): backlog.Lag(0, {}, False) for k in keys})


def _work_off(database: Database, is_live: bool, on_progress: OnProgress) -> None:
    """Take only about as many messages as there are now, since a daemon may be adding more."""
    lagging = (_c.origin == _b.origin) & (_c.channel == _b.channel) & (_c.seq >= _b.start)
    size = select(func.count()).where(lagging).correlate(tables.backlog).scalar_subquery()
    rows = database.read(select(_b.origin, _b.channel, size).where(_b.is_live == is_live))
    done, total = 0, sum(count for *_, count in rows)
    for origin, channel, count in rows:
        is_done, end = False, done + count
        while not is_done and done <= end:
            taken, is_done = backlog.take_page(database, ChannelKey(origin, channel))
            done += taken
            if total > (backlog.PAGE if is_live else 0):
                on_progress(min(done, end), total)
            database.let_others_write()
        done = end
