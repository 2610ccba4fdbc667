"""Clears removed text from SQLite's files, in steps so short that writers hardly wait."""

import time

from unbraid.storage.database import Database

#: One commit writes about this many pages of a search index.
_PAGES = 200
#: In seconds: how long merging goes on before other writers get a turn.
_TURN = 0.1
#: In seconds: how long one try to empty the log may hold up writers, and how long the tries go on.
_TRY_FOR, _GIVE_UP_AFTER = 0.1, 30.0


def merge_index(database: Database, index: str) -> None:
    """Merge an FTS5 index into one segment, as `optimize` does. That drops the removed words.

    See https://www.sqlite.org/fts5.html#the_merge_command. A negative number of pages starts a
    merge of all the segments, and a positive one goes on with it, whatever is added meanwhile.
    """
    # With a higher minimum, a few new segments can make FTS5 stop before the merge is finished.
    _command(database, index, "usermerge", 2)
    pages = -_PAGES
    # A step that changes fewer rows than it may write pages has run out of work.
    while _command(database, index, "merge", pages) >= _PAGES or pages < 0:
        if pages > 0:
            database.let_others_write(every=_TURN)
        pages = _PAGES


def empty_log(database: Database) -> None:
    """Empty the write-ahead log, unless a reader still needs it after _GIVE_UP_AFTER.

    A passive checkpoint copies the pages and blocks nobody. Truncating blocks writers while it
    waits for readers, so it is tried briefly and often.
    """
    deadline = time.monotonic() + _GIVE_UP_AFTER
    while True:
        database.copy_log()
        with database.writing() as connection:
            run = connection.exec_driver_sql
            usual = run("PRAGMA busy_timeout").scalar()
            run(f"PRAGMA busy_timeout = {1000 * _TRY_FOR:.0f}").all()
            try:
                is_busy = run("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
            finally:
                run(f"PRAGMA busy_timeout = {usual}").all()
        if not is_busy or time.monotonic() > deadline:
            return
        database.let_others_write(every=0)


def _command(database: Database, index: str, name: str, value: int) -> int:
    """Run a command of FTS5 in a commit of its own, and return how many rows it changed."""
    with database.writing() as connection:
        run = connection.exec_driver_sql
        before: int = run("SELECT total_changes()").scalar_one()
        run(f"INSERT INTO {index} ({index}, rank) VALUES (?, ?)", (name, value))
        after: int = run("SELECT total_changes()").scalar_one()
    return after - before
