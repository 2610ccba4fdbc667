"""The path from connector to commit, with a source and a database that fail on cue."""

import asyncio
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest
from msgspec.structs import replace
from structlog.testing import capture_logs

from tests.chat import random_chat, said
from tests.databases import on_both
from tests.runtime.test_replay import replay
from unbraid import InputError
from unbraid.connectors.contract import Connector, RefusedError
from unbraid.connectors.http import MAX_QUEUED, HttpConnector
from unbraid.core.deadline import Deadline
from unbraid.core.delivery import Claim, Delivery, Edit
from unbraid.core.errors import PermanentError, StorageError
from unbraid.daemon import inbox as inbox_module
from unbraid.daemon.inbox import Inbox
from unbraid.daemon.main import serve
from unbraid.daemon.settings import Settings
from unbraid.storage.intake import receive
from unbraid.storage.lease import ShardLease


class Source(Connector):
    origin = ""

    def __init__(self, *failures):
        self.failures, self.was_accepted = list(failures), True
        self.listening, self.asked, self.daemon = True, 0, None

    async def run(self, daemon):
        if self.failures:
            raise self.failures.pop()
        self.daemon = daemon
        await asyncio.Future()

    def is_connected(self):
        return True

    def is_listening(self, channel):
        self.asked += 1
        return self.listening


async def until(check):
    async with asyncio.timeout(90):
        while not check():
            await asyncio.sleep(0.02)


@asynccontextmanager
async def serving(source, model, store, deadline=None, timeout=None, **tables):
    stop = asyncio.Event()
    deadline = deadline or model.deadline
    settings = Settings(decoding={"timeout": timeout}, **tables)
    task = asyncio.create_task(serve([source], model, deadline, store, stop, settings=settings))
    await until(lambda: source.daemon is not None)
    try:
        yield source.daemon
    finally:
        stop.set()
        await task


def fail(monkeypatch, holder, method, times):
    real, left = getattr(holder, method), iter(range(times))

    def flaky(*arguments):
        if next(left, None) is not None:
            raise StorageError("away")
        return real(*arguments)

    monkeypatch.setattr(holder, method, flaky)


async def test_a_database_that_fails_now_and_then_changes_no_link(model, store, monkeypatch):
    messages = list(random_chat(1300))
    fail(monkeypatch, inbox_module, "receive", 2)
    fail(monkeypatch, ShardLease, "save", 2)
    async with serving(Source(), model, store) as daemon:
        for message in messages + messages[:50]:
            daemon.inbox.offer(message)
    final = [each for each in store.export() if each.final]
    assert len(final) >= len(messages) - model.deadline.lookahead
    assert final == replay(model, messages)[: len(final)]


async def test_the_wall_clock_counts_only_while_the_connector_listens(model, store, rows):
    source = Source()
    source.listening = False
    async with serving(source, model, store, Deadline(9, 0.3)) as daemon:
        daemon.inbox.offer(said(0))
        await until(lambda: source.asked > 5)
        assert rows()[0].stage == "settled"  # A first message can only start a thread.
        source.listening = True
        await until(lambda: rows()[0].stage == "final")


async def test_traffic_in_one_channel_does_not_stop_the_wait_in_another(model, store):
    async with serving(Source(), model, store, Deadline(9, 0.3)) as daemon:
        quiet = said(0, channel="#quiet")
        daemon.inbox.offer(quiet)
        for number in range(10_000):
            daemon.inbox.offer(said(number))
            await asyncio.sleep(0.001)
            if (link := store.find(quiet.key, "0")) and link.final:
                break
        assert link.final


async def test_due_channels_beyond_one_batch_all_become_final(model, store, rows, monkeypatch):
    monkeypatch.setattr("unbraid.daemon.decider._BATCH", 2)
    async with serving(Source(), model, store, Deadline(9, 0.3)) as daemon:
        await daemon.inbox.put(Delivery("", messages=[said(0, channel=f"#{n}") for n in range(7)]))
        await until(lambda: all(row.stage == "final" for row in rows()))
    assert [row.stage for row in rows()] == ["final"] * 7


async def test_a_time_in_the_future_counts_as_the_time_of_receipt(model, store, rows):
    before = datetime.now(UTC)
    async with serving(Source(), model, store) as daemon:
        daemon.inbox.offer(said(0, seconds=10**10))
    assert before <= rows()[0].time <= datetime.now(UTC)


async def test_messages_stored_but_not_decided_are_decided_at_the_next_start(model, store, rows):
    receive(
        store.database, [Delivery(name, messages=[said(0, origin=name)]) for name in ("", "theirs")]
    )
    async with serving(Source(), model, store):
        pass
    assert [row.stage for row in rows()] == ["settled", "received"]


async def test_a_refusal_is_retried_once_the_settings_have_worked(model, store):
    source = Source(RefusedError("services are down"))
    async with serving(source, model, store):
        assert source.failures == []


async def test_a_claim_that_fails_for_good_stops_the_daemon(model, store, monkeypatch):
    def refuse(*_):
        raise InputError("no such encoding")

    monkeypatch.setattr(ShardLease, "claim", refuse)
    with pytest.raises(InputError, match="no such encoding"):
        await serve([Source()], model, model.deadline, store, asyncio.Event())


async def test_a_full_buffer_records_the_gap(store, rows):
    inbox = Inbox(store, capacity=3)
    for number in range(8):
        inbox.offer(said(number))
    task = asyncio.create_task(inbox.run())
    await inbox.drained()
    task.cancel()
    assert [row.id for row in rows()] == ["0", "1", "2"]
    assert [(gap.started, gap.ended) for gap in rows("gaps")] == [(said(3).time, said(7).time)]


async def test_posts_that_time_out_do_not_pile_up_in_the_inbox(store, rows):
    inbox, connector = Inbox(store), HttpConnector()
    daemon = SimpleNamespace(inbox=inbox, shards=AsyncMock(has_claim=lambda: True))
    running = asyncio.create_task(connector.run(daemon))
    for number in range(3 * MAX_QUEUED):  # Nothing is stored yet, as if the database were down.
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(connector.submit([said(number)]), 0.001)
    storing = asyncio.create_task(inbox.run())
    await connector.submit([said(999)])
    running.cancel()
    storing.cancel()
    *abandoned, last = rows()
    assert (len(abandoned), last.id) == (MAX_QUEUED, "999")


async def test_stopping_while_the_database_is_down_says_what_was_lost(model, store, monkeypatch):
    monkeypatch.setattr("unbraid.daemon.main._GRACE", 0.1)
    fail(monkeypatch, inbox_module, "receive", 999)
    with pytest.raises(StorageError, match=r"1 message\(s\) were not stored"):
        async with serving(Source(), model, store) as daemon:
            daemon.inbox.offer(said(0))


async def test_a_bug_in_a_connector_is_retried_and_its_text_is_not_logged(model, store):
    with capture_logs() as logs:
        async with serving(Source(KeyError("some chat"), asyncio.CancelledError()), model, store):
            pass
    assert "unexpected KeyError" in str(logs)
    assert "some chat" not in str(logs)


async def test_a_source_pauses_while_the_decider_is_far_behind(store, monkeypatch):
    monkeypatch.setattr(inbox_module, "MAX_UNLINKED", 3)
    inbox = Inbox(store)
    storing = asyncio.create_task(inbox.run())
    putting = asyncio.create_task(inbox.put(Delivery("", messages=list(map(said, range(5))))))
    await inbox.stored.wait()
    inbox.decided([said(0)], more=True)
    assert not (await asyncio.wait([putting], timeout=0.1))[0]
    inbox.decided([said(1), said(2)], more=True)
    await putting
    storing.cancel()


async def test_after_an_edit_a_channel_decides_as_a_restarted_one_would(model, store, rows):
    messages = [said(0, "quillfen", "hello"), said(1, "osmund", "hello")]
    edited = replace(messages[0], text="my kiln controller shows error E4, why?")
    last = said(2, "tarvik", "E4 on that controller is the thermocouple")
    async with serving(Source(), model, store, Deadline(0, 0)) as daemon:
        await daemon.inbox.put(Delivery("", messages=messages))
        await until(lambda: rows()[-1].stage == "final")
        await daemon.inbox.put(Delivery("", edits=[Edit("#help", "0", edited.text, 1)]))
        await daemon.inbox.put(Delivery("", messages=[last]))
    assert rows()[-1].parent == "0"


async def test_a_silent_channel_leaves_memory_and_is_rebuilt_when_it_speaks(
    model, store, rows, monkeypatch
):
    monkeypatch.setattr("unbraid.daemon.decider.IDLE", 0)
    rebuilt, recent = [], ShardLease.recent
    monkeypatch.setattr(
        ShardLease, "recent", lambda *args: rebuilt.append(args[1]) or recent(*args)
    )
    source = Source()
    async with serving(source, model, store) as daemon:
        daemon.inbox.offer(said(0, "quillfen"))
        await until(lambda: source.asked > 3)
        daemon.inbox.offer(said(1, text="quillfen: hello"))
    assert len(rebuilt) == 2
    assert rows()[1].parent == "0"


async def test_a_daemon_whose_origin_is_taken_over_stops_and_writes_no_link(model, store, rows):
    async def lose_the_lease():
        async with serving(Source(), model, store) as daemon:
            await until(daemon.shards.has_claim)
            ShardLease(store).claim(Claim(""))
            daemon.inbox.offer(said(0))

    with pytest.raises(InputError, match="another daemon has taken it over"):
        await lose_the_lease()
    assert [row.stage for row in rows()] == ["received"]


async def test_a_daemon_with_nothing_to_write_still_notices_a_lost_lease(model, store):
    source = Source()
    source.is_shared = True
    async with serving(source, model, store) as daemon:
        await daemon.shards.claim(Claim(""))
        assert daemon.shards.has_claim()
        ShardLease(store).claim(Claim(""))
        await until(lambda: not daemon.shards.has_claim())


def execute(store, statement):
    with store.database.writing() as connection:
        connection.exec_driver_sql(statement)


@on_both
async def test_a_refused_message_is_set_aside_and_a_missing_table_stops_the_daemon(
    model, store, rows
):
    if store.database.file:
        refuse = "WHEN new.text = 'bad' BEGIN SELECT raise(ABORT, 'not that'); END"
        execute(store, f"CREATE TRIGGER picky BEFORE INSERT ON messages {refuse}")
    else:
        execute(store, "ALTER TABLE messages ADD CONSTRAINT picky CHECK (text != 'bad')")

    async def run():
        async with serving(Source(), model, store) as daemon:
            await daemon.inbox.put(Delivery("", messages=[said(0), said(1, text="bad"), said(2)]))
            await until(lambda: all(row.stage != "received" for row in rows()))
            execute(store, "DROP TABLE activity")
            with capture_logs() as logs:
                await daemon.inbox.put(Delivery("", messages=[said(3)]))
                await until(lambda: any(each["event"] == "stopping" for each in logs))

    with pytest.raises(PermanentError, match="activity"):
        await run()
    assert [row.id for row in rows()] == ["0", "2", "3"]
    (reject,) = rows("rejects")
    assert (reject.place, b'"text":"bad"' in reject.payload) == ("#help 1", True)


async def test_a_rebalance_rebuilds_only_the_channels_of_shards_that_have_moved(
    model, store, rows, monkeypatch
):
    rebuilt, recent, source = [], ShardLease.recent, Source()
    monkeypatch.setattr(ShardLease, "recent", lambda *a: rebuilt.append(a[1].channel) or recent(*a))
    source.is_shared, every = True, frozenset("abc")
    chats = {name: list(random_chat(40, channel=name)) for name in every}

    async def deliver(start):
        await daemon.inbox.put(*(Delivery("", n, chats[n][start : start + 20]) for n in every))
        await until(lambda: all(row.stage != "received" for row in rows()))

    async with serving(source, model, store) as daemon:
        await daemon.shards.claim(Claim("", every, every))
        source.listening = False
        await deliver(0)
        rebuilt.clear()
        await daemon.shards.release(keeping={"a", "b"})
        ShardLease(store).claim(Claim("", frozenset("bc"), every))  # This one loses b unawares.
        await daemon.shards.claim(Claim("", every, every))
        await deliver(20)
    assert sorted(rebuilt) == ["b", "c"]
    links = {name: [row.parent for row in rows() if row.channel == name] for name in every}
    assert links["a"] == links["b"] == links["c"]


def test_a_refused_edit_is_set_aside_and_a_deletion_removes_a_reject(store, rows):
    for name, event in (("one", "INSERT"), ("other", "UPDATE OF text")):
        refuse = "WHEN new.text = 'bad' BEGIN SELECT raise(ABORT, 'not that'); END"
        execute(store, f"CREATE TRIGGER {name} BEFORE {event} ON messages {refuse}")
    chat, edit = [said(0), said(1, text="bad")], Edit("#help", "0", "bad", 1)
    receive(store.database, [Delivery("", messages=chat, edits=[edit])])
    assert [row.place for row in rows("rejects")] == ["#help 1", "#help 0"]
    receive(store.database, [Delivery("", edits=[Edit("#help", "1", "", 2)])])
    assert [row.place for row in rows("rejects")] == ["#help 0"]
    assert [row.text for row in rows()] == ["hello"]


async def test_a_lease_that_is_lost_just_before_an_eviction_only_deposes_the_daemon(model, store):
    source = Source()
    source.is_shared = True
    async with serving(source, model, store) as daemon:
        await daemon.shards.claim(Claim(""))
        decider = daemon.shards.decider
        await until(lambda: decider._engine)
        await daemon.shards.release()
        receive(store.database, [Delivery("", messages=[said(0)])])
        execute(store, "UPDATE messages SET stage = 'guessed'")
        await daemon.shards.claim(Claim(""))
        ShardLease(store).claim(Claim(""))
        daemon.inbox.edited.add(said(0).key)
        await until(lambda: not daemon.shards.has_claim())
