"""Reads the version of a database's schema, and migrates it."""

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection

from unbraid.core.errors import InputError

VERSION_TABLE = "unbraid_version"

_LOCKS = {
    # Python's sqlite3 begins no transaction for DDL, and half a migration must not survive.
    "sqlite": "BEGIN IMMEDIATE",
    # Daemons of one group often start together. The number is "unbraid" in ASCII.
    "postgresql": "SET LOCAL lock_timeout = 0; SELECT pg_advisory_xact_lock(33053810259487076)",
}


def version(connection: Connection) -> str | None:
    """Return the schema's version, or None if Unbraid has never written to the database."""
    context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
    current = context.get_current_revision()
    if current is not None and current not in _revisions():
        url = connection.engine.url.set(query={})
        raise InputError(f"{url}: written by a newer Unbraid (schema {current}); upgrade this one")
    return current


def latest() -> str:
    return _revisions()[0]


def migrate(connection: Connection, target: str | None = None) -> None:
    target = target or latest()
    if version(connection) != target:
        connection.exec_driver_sql(_LOCKS[connection.dialect.name])
        command.upgrade(_config(connection), target)


def _config(connection: Connection | None = None) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "unbraid.storage:migrations")
    return config


def _revisions() -> list[str]:
    """Return the ids of the migrations, newest first."""
    return [script.revision for script in ScriptDirectory.from_config(_config()).walk_revisions()]
