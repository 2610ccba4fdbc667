"""How a daemon gets through what is waiting: messages with no link, and channels that lag."""

import asyncio
from itertools import count
from types import SimpleNamespace

import pytest

from tests.chat import said
from tests.daemon.test_service import Source
from unbraid.core.delivery import Claim, Delivery
from unbraid.daemon import catching_up
from unbraid.daemon.decider import Decider
from unbraid.daemon.inbox import Inbox
from unbraid.storage import changes
from unbraid.storage.intake import receive
from unbraid.storage.lease import ShardLease


async def test_a_correction_during_the_last_round_leaves_no_message_unlinked(model, store, rows):
    lease, inbox = ShardLease(store), Inbox(store)
    save = lease.save

    def correct_and_save(assignments):
        lease.save = save
        with store.database.writing() as connection:
            changes.mark_amended(connection, [said(0).key], changes.next_change(connection))
        save(assignments)

    lease.save = correct_and_save
    lease.claim(Claim(""))
    receive(store.database, [Delivery("", messages=[said(0), said(1)])])
    decider = Decider(model, model.deadline, lease, {"": Source()}, lambda _: None, None)
    decider.stop()
    await decider.run(inbox)
    assert lease.save == save
    assert [row.stage != "received" for row in rows()] == [True, True]


@pytest.mark.parametrize("channels", [10, 1000])
async def test_the_rests_before_a_channels_turn_do_not_grow_with_the_channels(
    channels, monkeypatch
):
    rests, stop, clock = [], asyncio.Event(), count(step=0.01)
    pacer = SimpleNamespace(lagging=range(channels), is_busy=False, is_quiet=False)
    pacer.take_turn = lambda: 1

    async def rest(seconds):
        rests.append(seconds)
        if len(rests) == channels:
            pacer.lagging = ()
            stop.set()

    monkeypatch.setattr(catching_up, "monotonic", clock.__next__)
    monkeypatch.setattr(asyncio, "sleep", rest)
    await catching_up.keep_up(pacer, stop)
    assert 0.3 < sum(rests) <= 2
