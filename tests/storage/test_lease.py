"""Leases decide which daemon may write a channel's links."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.chat import said
from tests.databases import on_both
from tests.storage.test_store import KEY, deliver, linked
from unbraid.core.delivery import Claim, Delivery, Edit
from unbraid.core.message import Stage
from unbraid.storage import changes, events
from unbraid.storage.derived import backlog
from unbraid.storage.intake import receive
from unbraid.storage.lease import LeaseLostError, ShardLease
from unbraid.storage.store import inspect
from unbraid.storage.tables import threads

pytestmark = on_both


def lease_on(store, ours, existing="ab", publishing=True):
    lease = ShardLease(store)
    lease.claim(Claim("", frozenset(ours), frozenset(existing), publishing))
    return lease


def test_each_daemon_decides_and_sends_only_its_own_shards(store):
    one, two = lease_on(store, "a"), lease_on(store, "b")
    deliver(store, said(0), said(1), shard="a")
    deliver(store, said(0, channel="#b"), shard="b")
    assert (one.undecided(9), two.undecided(9)) == ([said(0), said(1)], [said(0, channel="#b")])
    one.save([linked(said(0)), linked(said(1), Stage.PROVISIONAL)])
    assert (list(one.unsent("", 9).values()), two.unsent("", 9)) == ([linked(said(0))], {})
    one.mark_sent(one.unsent("", 9).keys())
    assert one.unsent("", 9) == {}


def test_a_write_after_the_lease_is_lost_changes_nothing(store, rows):
    old = lease_on(store, "a")
    deliver(store, said(0), shard="a")
    old.undecided(9)
    new = lease_on(store, "a")
    new.undecided(9)
    new.save([linked(said(0), Stage.PROVISIONAL, "new")])
    with pytest.raises(LeaseLostError):
        old.save([linked(said(0), Stage.FINAL, "old")])
    assert [(row.thread, row.stage) for row in rows()] == [("new", "provisional")]
    assert rows("outbox") == []


def test_a_write_that_races_a_claim_is_either_seen_by_the_claimant_or_refused(store):
    def claim_and_look():
        return bool(lease_on(store, "a").undecided(9))

    with ThreadPoolExecutor(2) as pool:
        for number in range(30):
            old = lease_on(store, "a")
            deliver(store, said(number), shard="a")
            saving = pool.submit(old.save, list(map(linked, old.undecided(99))))
            still_undecided = pool.submit(claim_and_look).result()
            assert still_undecided == isinstance(saving.exception(), LeaseLostError)


def test_a_channel_is_rebuilt_from_its_history_and_its_links_that_are_not_final(store):
    store.add([linked(said(number, in_thread=number in (3, 5))) for number in range(6)])
    store.add([linked(said(6), Stage.SETTLED), linked(said(16), Stage.PROVISIONAL)])
    deliver(store, said(17))
    lease = lease_on(store, [""], [""])
    assert [each.message.id for each in lease.recent(KEY, 2)] == ["2", "4", "5", "6", "16"]
    assert lease.waiting() == {KEY: 10}


def test_a_channel_that_spans_shards_is_reported_once_and_has_one_owner(store, database):
    one, two = lease_on(store, "a"), lease_on(store, "b")
    receipts = [deliver(store, said(n), shard=shard) for n, shard in enumerate("abb")]
    assert [receipt.spanning for receipt in receipts] == [{}, {KEY: ("a", "b")}, {}]
    assert (len(one.undecided(9)), two.undecided(9)) == (3, [])
    assert "spans partitions a and b" in inspect(database)[1][0]


def test_a_channel_moves_when_its_old_shard_is_no_longer_read(store):
    lease_on(store, "a")
    deliver(store, said(0), shard="a")
    lease = lease_on(store, "c", existing="c")
    assert deliver(store, said(1), shard="c").spanning == {}
    assert lease.undecided(9) == [said(0), said(1)]


def test_the_daemon_that_takes_a_shard_over_works_off_its_backlog(store):
    old = lease_on(store, "a")
    deliver(store, said(0), said(1), shard="a")
    old.pacer.is_busy = True
    old.save(list(map(linked, old.undecided(9))))
    assert not store.database.read(threads.select())
    other, new, before = lease_on(store, "b"), lease_on(store, "a"), changes.latest(store.database)
    for lease in (other, new):
        lease.find_backlog()
    assert (len(other.pacer.lagging), new.pacer.take_turn()) == (0, 2)
    assert sum(row.size for row in store.database.read(threads.select())) == 2
    ((_, changed),) = changes.since(store.database, changes.Cursor(before), None, None, 9)
    assert (changed.message.id, new.pacer.lagging) == ("1", {})


def lagging(store, *messages):
    lease = lease_on(store, "a")
    deliver(store, *messages, shard="a")
    lease.pacer.is_busy = True
    lease.save(list(map(linked, lease.undecided(9))))
    return lease


def test_a_step_that_an_edit_spoils_is_taken_again_with_the_new_text(store, monkeypatch):
    def prepare_and_edit(*arguments):
        monkeypatch.undo()
        step = backlog.prepare(*arguments)
        receive(store.database, [Delivery("", edits=[Edit("#help", "0", "the kiln", 1)])])
        return step

    lease = lagging(store, said(0))
    monkeypatch.setattr(backlog, "prepare", prepare_and_edit)
    assert (lease.pacer.take_turn(), lease.pacer.lagging) == (1, {})
    assert [row.title for row in store.database.read(threads.select())] == ["the kiln"]


def test_no_thread_is_announced_as_finished_while_its_channel_lags(store):
    def due():
        found = events.due(store.database, lease.owned(), dict.fromkeys(events.Kind, 0))
        return {each.kind for each in found}

    lagging(store, said(0)).pacer.take_turn()
    lease = lagging(store, said(1))
    assert events.Kind.FINISHED not in due()
    lease.pacer.take_turn()
    assert events.Kind.FINISHED in due()


def test_a_question_that_returns_while_its_event_is_being_dropped_is_still_announced(store):
    def due():
        return events.due(store.database, lease.owned(), dict.fromkeys(events.Kind, 0))

    def open_question():
        with store.database.writing() as connection:
            events.queue(connection, [(events.Kind.OPENED, 1)])

    lease = lease_on(store, "a")
    store.add([linked(said(0, origin="log"))])
    open_question()
    (withdrawn,) = due()
    open_question()
    events.announce(store.database, [], [withdrawn.id], {})
    (returned,) = due()
    events.announce(store.database, [returned.id], [], {})
    open_question()
    assert due() == []
