from contextlib import ExitStack
from random import Random
from types import SimpleNamespace

import pytest
from sqlalchemy import text

from tests.faults.amendments import MARKER
from tests.faults.chat import make_chat
from tests.faults.feeds import KafkaFeed
from tests.faults.run import JOIN, KILL, LEAVE, RESTART, FaultRun, plan, verify

DAMAGE = (
    "UPDATE messages SET text = 'changed' WHERE channel = 'C1' AND id = '5'",
    "UPDATE messages SET parent = 'changed' WHERE decided_by = 'person'",
    f"UPDATE threads SET title = '{MARKER}0word' WHERE channel = 'C0'",
)


@pytest.mark.slow
@pytest.mark.parametrize(("platform", "faults"), [("kafka", 9), ("mqtt", 6), ("slack", 5)])
def test_nothing_is_lost_doubled_or_brought_back_by_faults(platform, faults, tmp_path):
    with ExitStack() as stack:
        run = FaultRun(stack, tmp_path, platform, make_chat(2000, channels=8), faults, seed=1)
        run.stream(print)
        assert verify(run, sample=8, report=print) == []
        assert run.faults.count(KILL) >= 2
        assert len(run.amendments.corrections) > 10
        assert all(erasure.count for erasure in run.amendments.erasures)
        assert run.sent_after_erasure()
        assert {request.is_accepted for request in run.receiver.requests} == {True, False}

        if platform == "kafka":  # This shows that each check can fail.
            with run.store.database.writing() as connection:
                for statement in DAMAGE:
                    connection.execute(text(statement))
            run.receiver.requests.clear()
            assert len(verify(run, sample=1, report=print)) == 8


@pytest.mark.parametrize("seed", range(5))
def test_a_plan_has_every_fault_and_restarts_the_broker_only_with_one_daemon(seed):
    feed = object.__new__(KafkaFeed)
    feed.broker = SimpleNamespace()
    faults, daemons = plan(feed, 200, Random(seed)), 1
    for fault in faults:
        daemons += (fault == JOIN) - (fault == LEAVE)
        assert daemons in ((1,) if fault == RESTART else (1, 2))
    assert (len(faults), len(set(faults)), faults.count(RESTART), daemons) == (200, 7, 4, 1)
