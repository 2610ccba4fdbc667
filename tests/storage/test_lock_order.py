"""On PostgreSQL, writers take their locks in one order, so that none has to be aborted."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import text

from tests.chat import said
from tests.servers.process import eventually
from unbraid.core.delivery import Claim, Delivery
from unbraid.runtime.engine import Engine
from unbraid.storage import intake
from unbraid.storage.corrections import set_parent
from unbraid.storage.lease import ShardLease
from unbraid.storage.store import Store

_WAITING = text("""SELECT 1 FROM pg_stat_activity
    WHERE datname = current_database() AND wait_event_type = 'Lock'""")


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_a_message_can_be_corrected_while_it_is_delivered_again(
    database, store, model, monkeypatch
):
    deliveries = [Delivery("", messages=[said(0), said(1)])]
    intake.receive(store.database, deliveries)
    lease = ShardLease(store)
    lease.claim(Claim(""))
    engine = Engine(model, model.deadline, lease)
    engine.add(lease.undecided(None))
    engine.save()
    insert, corrections = intake.insert_messages, []

    def insert_once_a_correction_waits(*arguments):
        corrections.append(pool.submit(set_parent, other.database, 2, None))
        eventually(lambda: other.database.read(_WAITING))
        return insert(*arguments)

    monkeypatch.setattr(intake, "insert_messages", insert_once_a_correction_waits)
    with Store(database) as other, ThreadPoolExecutor(1) as pool:
        intake.receive(store.database, deliveries)
        assert corrections[0].result() == 1
    assert [each.decided_by for each in store.export()][1:] == ["person"]
