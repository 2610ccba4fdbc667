"""On PostgreSQL, commits of links do not wait for each other, and readers still miss none."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import text

from tests.chat import said
from tests.databases import on_postgresql
from tests.servers.process import eventually
from tests.storage.test_lease import lease_on
from tests.storage.test_store import deliver, linked
from unbraid.storage import changes
from unbraid.storage.corrections import set_parent

pytestmark = on_postgresql
WAITING = text(
    "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'advisory' AND datname = current_database()"
)


@pytest.mark.parametrize("ending", ["commit", "rollback"])
def test_the_latest_change_stays_below_a_commit_that_is_under_way(store, rows, ending):
    database, lease = store.database, lease_on(store, "a")
    deliver(store, said(0), shard="a")
    with database.writing() as slow:
        earlier = changes.next_shared_change(slow)
        lease.save(list(map(linked, lease.undecided(9))))
        assert changes.latest(database) < earlier < rows()[0].change
        getattr(slow, ending)()
    lease.verify()
    assert changes.latest(database) == rows()[0].change


def test_a_correction_waits_for_the_commits_that_are_under_way(store):
    database = store.database
    store.add([linked(said(0)), linked(said(1))])
    with ThreadPoolExecutor(1) as pool, database.writing() as slow:
        earlier = changes.next_shared_change(slow)
        correcting = pool.submit(set_parent, database, 2, 1)
        eventually(lambda: database.read(WAITING))
        assert changes.latest(database) < earlier
    assert correcting.result() == 1
    assert changes.latest(database) > earlier
