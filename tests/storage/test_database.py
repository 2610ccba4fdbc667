"""Opening, migrating, backing up and restoring."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from msgspec.structs import asdict
from sqlalchemy import column, table, text

from tests.chat import EXAMPLE, said
from tests.cli.command import unbraid
from tests.databases import on_both, on_postgresql
from tests.servers.postgres import PASSWORD
from tests.servers.process import free_port, program
from tests.storage.test_lease import lease_on
from tests.storage.test_store import deliver, linked
from unbraid import InputError
from unbraid.core.errors import StorageError, UnreachableError
from unbraid.core.message import Stage
from unbraid.storage import schema
from unbraid.storage.database import Database
from unbraid.storage.search import matches
from unbraid.storage.store import Store
from unbraid.storage.tables import messages, metadata

_WORD_INDEXES = "messages_search", "similar_search"


def execute(database, statement):
    with closing(Database(database)) as opened, opened.writing() as connection:
        connection.execute(text(statement))


@on_both
@pytest.mark.filterwarnings("ignore:.*expression-based index")
def test_the_migrations_build_the_schema_that_the_code_uses(store):
    with store.database.reading() as connection:
        options = {
            "version_table": schema.VERSION_TABLE,
            "include_name": lambda name, *_: not (name or "").startswith(_WORD_INDEXES),
        }
        assert (
            compare_metadata(MigrationContext.configure(connection, opts=options), metadata) == []
        )


@on_both
def test_a_database_of_the_first_schema_is_migrated_with_all_its_rows(database):
    stored = [linked(said(0)), linked(said(1), Stage.PROVISIONAL)]
    fields = [asdict(each.message) | asdict(each) | {"stage": each.stage.value} for each in stored]
    absent = ("message", "reason", "account")
    rows = [{key: value for key, value in each.items() if key not in absent} for each in fields]
    old = table("messages", *(column(name, messages.c[name].type) for name in rows[0]))
    with closing(Database(database)) as opened, opened.writing() as connection:
        schema.migrate(connection, "0001")
        connection.execute(old.insert(), rows)
    with Store(database, create=False) as store:
        assert list(store.export()) == stored
        assert [len(page) for page in matches(store.database, [said(0).key], "hello")] == [2]
        assert list(lease_on(store, [""], [""]).waiting()) == [said(1).key]


@on_both
def test_a_database_from_a_newer_version_is_left_alone(store, database):
    execute(database, f"UPDATE {schema.VERSION_TABLE} SET version_num = '9999'")
    with pytest.raises(InputError, match="newer Unbraid"):
        Store(database)


@on_both
def test_a_migration_that_fails_leaves_nothing_behind(database):
    execute(database, "CREATE TABLE rejects (width INTEGER)")
    with pytest.raises(StorageError, match="already exists"):
        Store(database)
    execute(database, "CREATE TABLE messages (width INTEGER)")


@on_postgresql
def test_daemons_that_start_together_migrate_once(database):
    def start():
        return unbraid("replay", EXAMPLE, "--db", database).stdout

    with ThreadPoolExecutor(3) as pool:
        assert len({future.result() for future in [pool.submit(start) for _ in range(3)]}) == 1


@on_both
def test_the_documented_backup_restores_whole(request, store, database, tmp_path):
    deliver(store, *map(said, range(9)))
    backup = tmp_path / "backup"
    if store.database.file:
        copy = str(backup)
        subprocess.run([program("sqlite3"), store.database.file, f".backup {backup}"], check=True)
    else:
        copy = request.getfixturevalue("postgres").new_database()
        dump, restore = (program(name, "postgresql") for name in ("pg_dump", "pg_restore"))
        subprocess.run([dump, "--format=custom", f"--file={backup}", database], check=True)
        subprocess.run([restore, "--no-owner", f"--dbname={copy}", backup], check=True)
    with Store(copy, create=False) as restored:
        for each in (store, restored):
            deliver(each, said(9))
        assert list(restored.export()) == list(store.export())


def test_a_wrong_password_is_told_from_a_server_that_is_down(postgres):
    url = postgres.url("postgres")
    with pytest.raises(StorageError, match="password authentication failed") as wrong:
        Store(url.replace(PASSWORD, "hunter2"))
    with pytest.raises(UnreachableError) as down:
        Store(url.replace(str(postgres.port), str(free_port())) + f"?password={PASSWORD}")
    assert not isinstance(wrong.value, UnreachableError)
    assert "hunter2" not in str(wrong.value)
    assert PASSWORD not in str(down.value)


def test_a_database_that_cannot_hold_every_character_is_refused(postgres):
    url = postgres.new_database("ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0")
    with pytest.raises(InputError, match="ENCODING 'UTF8'"):
        Store(url)


@pytest.mark.parametrize(
    ("url", "complaint"),
    [
        ("sqlite://chat.db", "three slashes"),
        ("mysql://ana:hunter2@localhost/chat", "not supported"),
        ("://", "malformed"),
        ("postgresql://ana:my@hunter2@127.0.0.1/chat", "%40"),
        ("sqlite:///absent.db", "no such database"),
    ],
)
def test_a_bad_url_is_explained(url, complaint):
    with pytest.raises(InputError, match=complaint) as caught:
        Store(url, create=False)
    assert "hunter2" not in str(caught.value)
