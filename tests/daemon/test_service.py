"""The path from connector to commit, with a source and a database that fail on cue."""

import asyncio
from contextlib import asynccontextmanager
from datetime import UTC, datetime

import pytest

from tests.batch.test_replay import replay
from tests.chat import babble, said
from unbraid.connectors.contract import RefusedError
from unbraid.core.deadline import Deadline
from unbraid.core.errors import StorageError
from unbraid.daemon.inbox import Inbox
from unbraid.daemon.service import serve


class Source:
    origin = ""

    def __init__(self, *failures):
        self.failures, self.was_accepted = list(failures), True
        self.listening, self.asked, self.sink = True, 0, None

    async def run(self, sink):
        if self.failures:
            raise self.failures.pop()
        self.sink = sink
        await asyncio.Future()

    def is_listening(self, channel):
        self.asked += 1
        return self.listening


async def until(check):
    async with asyncio.timeout(90):
        while not check():
            await asyncio.sleep(0.02)


@asynccontextmanager
async def serving(source, model, store, deadline=None):
    stop = asyncio.Event()
    task = asyncio.create_task(serve([source], model, deadline or model.deadline, store, stop))
    await until(lambda: source.sink is not None)
    try:
        yield source.sink
    finally:
        stop.set()
        await task


def fail(monkeypatch, store, method, times):
    real, left = getattr(store, method), iter(range(times))

    def flaky(*arguments):
        if next(left, None) is not None:
            raise StorageError("away")
        return real(*arguments)

    monkeypatch.setattr(store, method, flaky)


async def test_storage_that_comes_and_goes_changes_no_link(model, store, monkeypatch):
    messages = list(babble(1300))
    fail(monkeypatch, store, "receive", 2)
    fail(monkeypatch, store, "save", 2)
    async with serving(Source(), model, store) as sink:
        for message in messages + messages[:50]:
            sink.offer(message)
    final = [each for each in store.export() if each.final]
    assert len(final) >= len(messages) - model.deadline.lookahead
    assert final == replay(model, messages)[: len(final)]


async def test_the_wall_clock_counts_only_while_the_connector_listens(model, store, rows):
    source = Source()
    source.listening = False
    async with serving(source, model, store, Deadline(9, 0.3)) as sink:
        sink.offer(said(0))
        await until(lambda: source.asked > 5)
        assert rows()[0].stage == "provisional"
        source.listening = True
        await until(lambda: rows()[0].stage == "final")


async def test_traffic_in_one_channel_does_not_stop_the_wait_in_another(model, store):
    async with serving(Source(), model, store, Deadline(9, 0.3)) as sink:
        quiet = said(0, channel="#quiet")
        sink.offer(quiet)
        for number in range(10_000):
            sink.offer(said(number))
            await asyncio.sleep(0.001)
            if (link := store.find(quiet.key, "0")) and link.final:
                break
        assert link.final


async def test_a_time_in_the_future_counts_as_the_time_of_receipt(model, store, rows):
    before = datetime.now(UTC)
    async with serving(Source(), model, store) as sink:
        sink.offer(said(0, seconds=10**10))
    assert before <= rows()[0].time <= datetime.now(UTC)


async def test_messages_stored_but_not_decided_are_decided_at_the_next_start(model, store, rows):
    store.receive([said(0), said(1, origin="another daemon's")])
    async with serving(Source(), model, store):
        pass
    assert [row.stage for row in rows()] == ["provisional", "received"]


async def test_a_refusal_is_retried_once_the_settings_have_worked(model, store):
    source = Source(RefusedError("services are down"))
    async with serving(source, model, store):
        assert source.failures == []


async def test_a_full_buffer_records_the_gap(store, rows):
    inbox = Inbox(store, capacity=3)
    for number in range(8):
        inbox.offer(said(number))
    task = asyncio.create_task(inbox.run())
    await inbox.drained()
    task.cancel()
    assert [row.id for row in rows()] == ["0", "1", "2"]
    assert [(gap.started, gap.ended) for gap in rows("gaps")] == [(said(3).time, said(7).time)]


async def test_stopping_while_storage_is_away_says_what_was_lost(model, store, monkeypatch):
    monkeypatch.setattr("unbraid.daemon.service._GRACE", 0.1)
    fail(monkeypatch, store, "receive", 999)
    with pytest.raises(StorageError, match=r"1 message\(s\) were not stored"):
        async with serving(Source(), model, store) as sink:
            sink.offer(said(0))
