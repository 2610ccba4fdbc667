import sqlite3
from contextlib import closing
from dataclasses import replace
from datetime import timedelta, timezone

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext

from tests.chat import START, said
from unbraid import Assignment, InputError
from unbraid.core.errors import StorageError
from unbraid.core.gap import Gap
from unbraid.core.message import ChannelKey, Stage
from unbraid.storage.database import VERSION_TABLE, open_database
from unbraid.storage.store import Store
from unbraid.storage.tables import metadata

KEY = ChannelKey("", "#help")


def linked(message, stage=Stage.FINAL, thread="0"):
    return Assignment(message, None, thread, 0.5, "test", stage, message.time.timestamp())


def sql(path, query):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(query).fetchall()


def test_the_migrations_build_the_schema_that_the_code_uses(tmp_path):
    engine = open_database(str(tmp_path / "chat.db"), create=True)
    with engine.connect() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, metadata) == []
    engine.dispose()


def test_a_message_comes_back_as_it_went_in(store):
    time = START.astimezone(timezone(timedelta(hours=5))) + timedelta(microseconds=7)
    message = said(1, "ёж", "'); DROP TABLE messages; -- 🧶", kind="action", reply_to="0")
    assignment = linked(replace(message, time=time, origin="net", in_thread=True))
    store.add([assignment])
    assert list(store.export()) == [assignment]


def test_a_message_delivered_twice_is_stored_once(store):
    store.receive([said(1), said(1, text="again"), said(1, origin="other"), said(0)])
    store.receive([said(1)])
    assert store.undecided([""], 10) == [said(1), said(0)]
    assert store.undecided(["other"], 10) == [said(1, origin="other")]


def test_a_final_link_is_never_overwritten(store):
    store.receive([said(1)])
    assert store.find(KEY, "1") is None
    for stage, thread in ((Stage.PROVISIONAL, "a"), (Stage.FINAL, "b"), (Stage.FINAL, "c")):
        store.save([linked(said(1), stage, thread)])
    assert store.find(KEY, "1").thread == "b"
    assert store.waiting_channels([""]) == []


def test_recent_rows_are_the_history_and_all_that_wait(store):
    store.add([linked(said(number, in_thread=number in (3, 5))) for number in range(6)])
    store.add([linked(said(6), Stage.SETTLED), linked(said(7, channel="#other"))])
    store.receive([said(8)])
    assert [each.message.id for each in store.recent(KEY, 2)] == ["2", "4", "5", "6"]
    assert store.waiting_channels([""]) == [KEY]


def test_export_pages_through_everything_in_order(store):
    store.receive([said(number, channel=f"#{number % 2}") for number in range(4500)])
    assert [int(each.message.id) for each in store.export(["#1"])] == list(range(1, 4500, 2))


def test_a_gap_with_no_start_runs_from_the_last_message(store, rows):
    gap = Gap(KEY, None, START + timedelta(hours=1), "away")
    store.receive([said(5)], [gap])
    assert rows("gaps") == []
    store.receive([], [gap])
    assert [(row.started, row.ended) for row in rows("gaps")] == [(said(5).time, gap.end)]


def test_a_database_from_a_newer_version_is_left_alone(tmp_path):
    with Store(str(tmp_path / "chat.db")):
        sql(tmp_path / "chat.db", f"UPDATE {VERSION_TABLE} SET version_num = '9999'")
    with pytest.raises(InputError, match="newer Unbraid"):
        Store(str(tmp_path / "chat.db"))


def test_a_migration_that_fails_leaves_nothing_behind(tmp_path):
    sql(tmp_path / "theirs.db", "CREATE TABLE gaps (width)")
    with pytest.raises(StorageError, match="already exists"):
        Store(str(tmp_path / "theirs.db"))
    assert sql(tmp_path / "theirs.db", "SELECT name FROM sqlite_master") == [("gaps",)]


@pytest.mark.parametrize(
    ("url", "complaint"),
    [
        ("sqlite://chat.db", "three slashes"),
        ("mysql://ana:hunter2@localhost/chat", "not supported"),
        ("://", "malformed"),
        ("sqlite:///absent.db", "no such database"),
    ],
)
def test_a_bad_url_is_explained(url, complaint):
    with pytest.raises(InputError, match=complaint) as caught:
        Store(url, create=False)
    assert "hunter2" not in str(caught.value)
