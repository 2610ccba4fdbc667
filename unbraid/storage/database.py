"""The connection pool and its transactions, for both SQLite and PostgreSQL."""

import re
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, Executable, Row, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError, TimeoutError

from unbraid.core.errors import (
    InputError,
    PermanentError,
    RecordError,
    StorageError,
    UnreachableError,
)
from unbraid.extras import require
from unbraid.storage import disk, waiting

AnyRow = Row[*tuple[Any, ...]]

# libpq gives no error code when it fails to connect, so a refusal is recognised by its text.
_REFUSED = re.compile(
    r"authentication failed|no password supplied|does not exist|pg_hba\.conf|certificate|invalid"
)
# https://www.postgresql.org/docs/current/errcodes-appendix.html. The first four are bad data, a
# constraint, a limit and a trigger's exception. The rest are a missing right or table, and damage.
_POSTGRESQL_CLASSES: dict[str, type[StorageError]] = {
    **dict.fromkeys(["22", "23", "54", "P0"], RecordError),
    **dict.fromkeys(["0A", "3F", "42", "XX"], PermanentError),
}
_SQLITE_CODES: dict[str, type[StorageError]] = {
    **dict.fromkeys(["SQLITE_CONSTRAINT", "SQLITE_MISMATCH", "SQLITE_TOOBIG"], RecordError),
    **dict.fromkeys(["SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_READONLY"], PermanentError),
}
# Without these timeouts, a query to a server that has vanished hangs for a quarter of an hour.
_LIBPQ = {"connect_timeout": 10, "keepalives_idle": 20, "tcp_user_timeout": 30_000}
#: In seconds. A process that waits for SQLite's lock tries again every 0.1 seconds.
_PAUSE, _PAUSE_EVERY = 0.12, 1.0


class Database:
    """`location` is a URL, or the path of an SQLite file. Nothing is opened until it is used."""

    def __init__(self, location: str) -> None:
        url = _parse(location)
        #: The URL to show in errors. It has no password, and no options that might hold one.
        self.name = str(url.set(drivername=url.get_backend_name(), query={}))
        self.file = Path(url.database or "") if url.get_backend_name() == "sqlite" else None
        options: dict[str, Any] = {"factory": waiting.SqliteConnection}
        if not self.file:
            options = {k: v for k, v in _LIBPQ.items() if k not in url.query}
        # Errors must not quote parameters, which are chat.
        create = partial(create_engine, url, hide_parameters=True, connect_args=options)
        self._engine = self._writer = create()
        event.listen(self._engine, "connect", _tune_sqlite if self.file else _tune_postgresql)
        if self.file:  # A commit empties the caches of all other connections, so one does them all.
            self._writer = create()
            event.listen(self._writer, "connect", _tune_sqlite_writer)
        self._watcher = None if self.file else waiting.PostgresqlWatcher(self._engine, self.name)
        self._autocommitting = self._engine.execution_options(isolation_level="AUTOCOMMIT")
        # Writers queue on this lock, since SQLite's own way of waiting is to sleep and poll.
        self._one_writer = threading.Lock() if self.file else nullcontext()
        self._last_pause = time.monotonic()

    def close(self) -> None:
        if self._watcher:
            self._watcher.close()
        self._engine.dispose()
        self._writer.dispose()

    def read(self, query: Executable, values: dict[str, Any] | None = None) -> Sequence[AnyRow]:
        with self.reading() as connection:
            return connection.execute(query, values).all()

    def reading(self) -> AbstractContextManager[Connection]:
        return self._connected(self._engine)

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        with self._one_writer, self._connected(self._writer) as connection:
            yield connection

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """Read in a transaction that sees no later commit, and holds up no writer."""
        with self.reading() as connection:
            repeatable = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
            connection.exec_driver_sql("BEGIN" if self.file else repeatable)
            yield connection

    def let_others_write(self, every: float = _PAUSE_EVERY) -> None:
        """Call this between the commits of a long job. Other processes poll for SQLite's lock."""
        if self.file and time.monotonic() - self._last_pause > every:
            time.sleep(_PAUSE)
            self._last_pause = time.monotonic()

    def copy_log(self) -> None:
        """Copy SQLite's write-ahead log into the file, so that no commit has to stop for that."""
        with self.reading() as connection:
            connection.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)").all()

    def maintain(self, statement: str) -> None:
        """Run a statement that is not allowed inside a transaction, such as VACUUM."""
        with self._one_writer, self._connected(self._autocommitting) as connection:
            connection.exec_driver_sql(statement)

    @contextmanager
    def _connected(self, engine: Engine) -> Iterator[Connection]:
        connected = False
        try:
            with engine.begin() as connection:
                connected = True
                yield connection
        except TimeoutError:
            raise StorageError(f"{self.name}: every connection is busy") from None
        except DBAPIError as error:
            reason = str(error.orig).partition("\n")[0]  # Later lines can quote a row.
            down = not (connected or self.file or _REFUSED.search(reason))
            kind = UnreachableError if down else _kind_of(error.orig, reason)
            raise kind(f"{self.name}: {self._explain(error.orig) or reason}") from None

    def _explain(self, error: BaseException | None) -> str | None:
        """Word a full disk or a lock, for which the database's own text says too little."""
        code = getattr(error, "sqlstate", None) or getattr(error, "sqlite_errorname", None)
        if self.file and disk.is_disk_error(error):
            return disk.explain(error, self.file.absolute().parent)
        if code == "53100":
            return "the database cannot grow: the server's disk is full"
        if code in ("55P03", "SQLITE_BUSY"):
            return "it is still locked by another process; try again when that has finished"
        return None


def _kind_of(error: BaseException | None, reason: str) -> type[StorageError]:
    """Any error that is not known to be permanent may pass, as a lock or a full disk does."""
    if state := getattr(error, "sqlstate", None):
        return _POSTGRESQL_CLASSES.get(state[:2], StorageError)
    name = "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])
    if name == "SQLITE_ERROR" and re.search("no such|has no column", reason):
        return PermanentError
    return _SQLITE_CODES.get(name, StorageError)


def _parse(location: str) -> URL:
    try:
        url = make_url(location) if "://" in location else URL.create("sqlite", database=location)
    except (ArgumentError, ValueError):
        raise InputError("the database URL is malformed; try sqlite:///unbraid.db") from None
    if "@" in (url.host or ""):  # The host then holds part of a password, so do not show it.
        raise InputError("in the database URL, write a password's @ as %40; or use PGPASSWORD")
    if url.get_backend_name() in ("postgresql", "postgres"):
        require("postgres", "PostgreSQL", "psycopg")
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() != "sqlite":
        raise InputError(f"{url.drivername} is not supported; use sqlite:/// or postgresql://")
    if url.host or url.database in (None, "", ":memory:"):
        raise InputError(f"{url}: name a file after three slashes, as in sqlite:///unbraid.db")
    return url.set(drivername="sqlite", database=str(Path(url.database or "").expanduser()))


def _tune_sqlite(connection: Any, _: object) -> None:
    connection.execute("PRAGMA synchronous = FULL")  # A commit survives a power cut.
    connection.execute("PRAGMA secure_delete = ON")  # Erased or deleted text is overwritten.
    connection.execute("PRAGMA temp_store = MEMORY")  # Otherwise an INSERT journals to a file.


def _tune_sqlite_writer(connection: Any, _: object) -> None:
    _tune_sqlite(connection, _)
    connection.execute("PRAGMA cache_size = -20000")  # In KB.
    connection.execute("PRAGMA wal_autocheckpoint = 10000")  # In pages: see `copy_log`.


def _tune_postgresql(connection: Any, _: object) -> None:
    # A daemon that freezes while it holds a lock must not block the daemon that replaces it.
    connection.execute("SET idle_in_transaction_session_timeout = '30s'")
    encoding = connection.info.parameter_status("server_encoding")
    if encoding != "UTF8":  # In another encoding, one emoji could block its channel for ever.
        connection.close()
        raise InputError(f"the database's encoding is {encoding}; create it with ENCODING 'UTF8'")
    connection.commit()
