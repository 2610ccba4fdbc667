"""Opening a database, and bringing its schema up to date."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError

from unbraid.core.errors import InputError, StorageError

VERSION_TABLE = "unbraid_version"


def open_database(location: str, create: bool) -> Engine:
    """`location` is a URL, or the path of an SQLite file."""
    url = _parse(location)
    if not create and not Path(url.database or "").is_file():
        raise InputError(f"{url.database}: no such database")
    engine = create_engine(url, hide_parameters=True)  # or errors would quote chat
    event.listen(engine, "connect", _tune_sqlite)
    try:
        with transaction(engine) as connection:
            _migrate(connection, create)
        with transaction(engine) as connection:  # only now that it is known to be ours
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")  # readers never block us
    except BaseException:
        engine.dispose()
        raise
    return engine


@contextmanager
def transaction(engine: Engine) -> Iterator[Connection]:
    try:
        with engine.begin() as connection:
            yield connection
    except DBAPIError as error:
        reason = str(error.orig).partition("\n")[0]  # later lines can quote a row
        raise StorageError(f"{engine.url}: {reason}") from None


def _parse(location: str) -> URL:
    try:
        url = make_url(location) if "://" in location else URL.create("sqlite", database=location)
    except (ArgumentError, ValueError):
        raise InputError("the database URL is malformed; try sqlite:///unbraid.db") from None
    if url.drivername not in ("sqlite", "sqlite+pysqlite"):
        raise InputError(f"{url.drivername} databases are not supported; try sqlite:///unbraid.db")
    if url.host or url.database in (None, "", ":memory:"):
        raise InputError(f"{url}: name a file after three slashes, as in sqlite:///unbraid.db")
    return url.set(database=str(Path(url.database or "").expanduser()))


def _tune_sqlite(connection: Any, _: object) -> None:
    connection.execute("PRAGMA synchronous = FULL")  # what is acknowledged outlasts a power cut


def _migrate(connection: Connection, create: bool) -> None:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "unbraid.storage:migrations")
    known = [script.revision for script in ScriptDirectory.from_config(config).walk_revisions()]
    context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
    current, url = context.get_current_revision(), connection.engine.url
    if current is None and not create:
        raise InputError(f"{url}: not an Unbraid database")
    if current not in (None, *known):
        raise InputError(f"{url}: written by a newer Unbraid (schema {current}); upgrade this one")
    if current != known[0]:
        # Python's sqlite3 begins no transaction for DDL, and half a migration must not survive.
        connection.exec_driver_sql("BEGIN IMMEDIATE")
        command.upgrade(config, "head")
