"""A full disk and another process's lock are reported in plain words."""

import re
import resource
import tempfile
from contextlib import closing, contextmanager

import pytest
from sqlalchemy import event

from tests.chat import said
from tests.databases import on_both, on_postgresql
from tests.runtime.test_importing import as_log, importer
from tests.runtime.test_replay import replay
from tests.storage.test_store import linked
from unbraid.core.errors import PermanentError, StorageError
from unbraid.runtime.workers import WorkerPool
from unbraid.scoring.models import load_model
from unbraid.storage import waiting
from unbraid.storage.database import Database
from unbraid.storage.store import Store
from unbraid.storage.temporary import TemporaryStore

LONG = [said(number, text="clay" * 10_000) for number in range(100)]


@contextmanager
def files_up_to(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("is_import", [False, True])
def test_a_full_temporary_folder_is_named(store, is_import):
    model = load_model("previous")
    words = (
        "temporary folder: a file in /.* cannot grow: ulimit -f allows 500,000 bytes; set TMPDIR"
    )
    with pytest.raises(StorageError, match=words), files_up_to(500_000):
        list(importer(store, model).play("log", as_log(LONG))) if is_import else replay(model, LONG)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_the_folder_of_a_workers_full_spool_is_named():
    model = load_model("previous")
    with closing(WorkerPool(model, model.deadline, TemporaryStore(), 1)) as pool:
        pool.add(LONG[:20])
        pool.wait()
        words = f"temporary folder: a file in {tempfile.gettempdir()} .* too large; set TMPDIR"
        with pytest.raises(StorageError, match=words), files_up_to(500_000):
            pool.save()


def test_a_database_that_cannot_grow_names_its_folder_and_the_cause(store, tmp_path):
    start, links = re.escape(f"a file in {tmp_path} cannot grow: "), list(map(linked, LONG))
    with pytest.raises(StorageError, match=start + "ulimit -f"), files_up_to(500_000):
        store.add(links)
    event.listen(store.database._writer, "begin", limit_pages)
    with pytest.raises(StorageError, match=start + r"the disk is full \(.* MB free\)"):
        store.add(links)


def limit_pages(connection):
    connection.exec_driver_sql("PRAGMA max_page_count = 1")


@on_postgresql
def test_a_full_disk_of_the_server_is_named_and_may_pass(store):
    with pytest.raises(StorageError, match="the server's disk is full") as caught:
        store.database.maintain("DO $$ BEGIN RAISE disk_full; END $$")
    assert not isinstance(caught.value, PermanentError)


@on_both
@pytest.mark.parametrize("is_released", [True, False])
def test_a_wait_for_a_lock_is_announced_and_ends(database, monkeypatch, is_released):
    def announce(line):
        lines.append(line)
        if is_released:
            holder.connection.rollback()

    lines = []
    monkeypatch.setattr(waiting, "announce", announce)
    monkeypatch.setattr(waiting, "QUIET_WAIT", 0.02)
    monkeypatch.setattr(waiting, "MAX_WAIT", 20 if is_released else 0.1)
    with Store(database) as store, closing(Database(database)) as other, other.writing() as holder:
        holder.exec_driver_sql("BEGIN EXCLUSIVE" if other.file else "LOCK TABLE messages")
        if is_released:
            store.add([linked(said(0))])
            assert len(list(store.export())) == len(lines) == 1
            assert "another process has locked it; waiting" in lines[0]
        else:
            with pytest.raises(StorageError, match="still locked by another process"):
                store.add([linked(said(0))])
