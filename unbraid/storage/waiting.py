"""Tells the user when a statement waits for another process's lock, and ends a long wait."""

import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sqlalchemy import Engine

#: In seconds: how long a wait lasts before it is announced, and before it fails.
QUIET_WAIT, MAX_WAIT = 1.0, 30.0
#: It is given a line for the user. The `unbraid` command sets it.
announce: Callable[[str], None] | None = None
_IS_BLOCKED = "SELECT 1 FROM unnest(%s::int[]) AS pid WHERE pg_blocking_pids(pid) != '{}'"


def _announce(name: str) -> None:
    if announce:
        announce(f"{name}: another process has locked it; waiting up to {MAX_WAIT:g} seconds")


def _retrying(method: Callable[..., Any]) -> Any:
    def call(self: Any, *arguments: Any) -> Any:
        try:
            return method(self, *arguments)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname not in ("SQLITE_BUSY", "SQLITE_BUSY_RECOVERY"):
                raise
        with getattr(self, "connection", self).waiting_longer():
            return method(self, *arguments)

    return call


class _SqliteCursor(sqlite3.Cursor):
    execute = _retrying(sqlite3.Cursor.execute)
    executemany = _retrying(sqlite3.Cursor.executemany)


class SqliteConnection(sqlite3.Connection):
    """Python cannot hook into SQLite's wait, so a statement waits briefly and is then run again.

    A statement that finds the database locked has changed nothing.
    """

    execute = _retrying(sqlite3.Connection.execute)
    commit = _retrying(sqlite3.Connection.commit)

    def __init__(self, name: str, *arguments: Any, **options: Any) -> None:
        super().__init__(name, *arguments, **options)
        self._name = name
        self._wait_for(QUIET_WAIT)

    def cursor(self, factory: Any = _SqliteCursor) -> Any:
        return super().cursor(factory)

    @contextmanager
    def waiting_longer(self) -> Iterator[None]:
        _announce(self._name)
        self._wait_for(MAX_WAIT - QUIET_WAIT)
        try:
            yield
        finally:
            self._wait_for(QUIET_WAIT)

    def _wait_for(self, seconds: float) -> None:
        super().execute(f"PRAGMA busy_timeout = {seconds * 1000:.0f}")


class PostgresqlWatcher:
    """A thread that asks the server about the connections that have long been in use."""

    def __init__(self, engine: "Engine", name: str) -> None:
        from sqlalchemy import event

        self._engine, self._name = engine, name
        self._in_use: dict[object, tuple[int, float]] = {}  # The server's process, and since when.
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)
        event.listen(engine, "connect", self._limit_waits)
        if announce:
            event.listen(engine, "checkout", self._take)
            event.listen(engine, "checkin", lambda _, record: self._in_use.pop(record, None))
            self._thread.start()

    def close(self) -> None:
        self._closed.set()
        if self._thread.is_alive():  # Its connection must be back in the pool before that closes.
            self._thread.join(2)

    def _limit_waits(self, connection: Any, _: object) -> None:
        connection.execute(f"SET lock_timeout = {MAX_WAIT * 1000:.0f}")
        connection.commit()

    def _take(self, connection: Any, record: object, _: object) -> None:
        self._in_use[record] = connection.info.backend_pid, time.monotonic()

    def _watch(self) -> None:
        from sqlalchemy.exc import SQLAlchemyError

        while not self._closed.wait(QUIET_WAIT / 2):
            started = time.monotonic() - QUIET_WAIT
            if slow := [pid for pid, since in self._in_use.copy().values() if since < started]:
                with suppress(SQLAlchemyError), self._engine.connect() as connection:
                    if connection.exec_driver_sql(_IS_BLOCKED, (slow,)).first():
                        _announce(self._name)
                        return
