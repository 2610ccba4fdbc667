"""The daemon with a slow scorer."""

import math
from random import Random

import pytest
from msgspec.structs import replace
from structlog.testing import capture_logs

from tests.chat import random_chat
from tests.daemon.test_service import Source, serving, until
from tests.scoring.reviewers import SecondChoiceReviewer
from unbraid.core.deadline import Deadline
from unbraid.core.delivery import Claim, Delivery, Edit
from unbraid.core.errors import BusyError
from unbraid.core.message import ChannelKey
from unbraid.daemon.metrics import FallbackReport
from unbraid.runtime.engine import Engine, link_all
from unbraid.scoring.cascade import Cascade
from unbraid.storage.intake import receive
from unbraid.storage.lease import ShardLease

DEADLINE = Deadline(3, math.inf)
MESSAGES = list(random_chat(60, replies=False))


def replayed(scorer, messages):
    return [each for each in link_all(messages, scorer, DEADLINE) if each.final][:-3]


def finals(store, channel="#help"):
    return [each for each in store.export([ChannelKey("", channel)]) if each.final]


def start(model, reviewer, store, timeout=math.inf, **hooks):
    lease = ShardLease(store)
    lease.claim(Claim(""))
    return lease, Engine(Cascade(model, model, reviewer), DEADLINE, lease, timeout, **hooks)


def feed(engine, lease, store, messages):
    receive(store.database, [Delivery("", messages=messages)], [])
    engine.add(lease.undecided(None))
    engine.save()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.slow
def test_however_late_the_answers_come_the_links_equal_those_of_a_replay(model, store, seed):
    random, reviewer = Random(seed), SecondChoiceReviewer(at_once=False)
    lease, engine = start(model, reviewer, store)
    chats = {name: list(random_chat(80, seed, name)) for name in ("#a", "#b", "#c")}
    for message in (each for row in zip(*chats.values(), strict=True) for each in row):
        feed(engine, lease, store, [message])
        if random.random() < 0.1:
            engine.evict(message.key)
        if random.random() < 0.5:
            reviewer.answer()
            engine.poll()
            engine.save()
    while engine.queued:
        reviewer.answer()
        engine.poll()
    engine.save()
    for name, chat in chats.items():
        assert finals(store, name) == replayed(Cascade(model, model, SecondChoiceReviewer()), chat)


def test_channels_wait_side_by_side_and_every_message_has_a_link_meanwhile(model, store):
    lease, engine = start(model, reviewer := SecondChoiceReviewer(at_once=False), store)
    other = [replace(message, channel="#other") for message in MESSAGES]
    feed(engine, lease, store, MESSAGES + other)
    assert len(reviewer.pending) == 2
    assert not lease.undecided(None)
    stored = {each.message.id: each for each in store.export([ChannelKey("", "#help")])}
    guesses = [each for each in stored.values() if each.stage == "guessed"]
    assert len(guesses) > 40
    assert sum(each.parent is not None for each in guesses) > 10
    for each in guesses:
        assert each.decided_by == "default"
        assert each.thread == (stored[each.parent].thread if each.parent else each.message.id)


def test_after_the_timeout_the_model_decides_and_the_late_answer_is_dropped(
    model, store, monkeypatch
):
    now = 0
    monkeypatch.setattr("unbraid.runtime.scheduler.monotonic", lambda: now)
    report = FallbackReport()
    lease, engine = start(
        model, reviewer := SecondChoiceReviewer(at_once=False), store, 10, on_answer=report.count
    )
    feed(engine, lease, store, MESSAGES)
    now = 9
    engine.poll()
    assert engine.queued
    now = 10
    engine.poll()
    with capture_logs() as logs:
        report.log()
    reviewer.answer()
    engine.save()
    assert not engine.queued
    assert len(reviewer.asked) == 1  # The other requests were overdue before they were sent.
    assert [a.parent for a in finals(store)] == [a.parent for a in replayed(model, MESSAGES)]
    fallbacks = sum(each.decided_by == "fallback" for each in store.export())
    assert [(each["questions"], each["of"]) for each in logs] == [(fallbacks, fallbacks)]


def test_the_queues_are_bounded(model, store, monkeypatch):
    monkeypatch.setattr("unbraid.runtime.scheduler.MAX_QUEUED", 10)
    lease, engine = start(model, SecondChoiceReviewer(at_once=False), store)
    feed(engine, lease, store, MESSAGES)
    assert sum(each.stage == "guessed" for each in store.export()) <= 10
    assert {each.decided_by for each in finals(store)} == {"default", "fallback"}


def test_a_message_edited_while_it_is_queued_is_read_again(model, store):
    lease, engine = start(model, reviewer := SecondChoiceReviewer(at_once=False), store)
    feed(engine, lease, store, MESSAGES[:30])
    receive(store.database, [Delivery("", edits=[Edit("#help", "29", "edited", 1.0)])], [])
    engine.evict(MESSAGES[0].key)
    reviewer.at_once = True
    reviewer.answer()
    engine.poll()
    feed(engine, lease, store, MESSAGES[30:])
    assert reviewer.window[29].message.text == "edited"


@pytest.mark.parametrize(
    ("failure", "reason"), [(BusyError("full"), "full"), (KeyError("chat"), "unexpected KeyError")]
)
def test_a_scorer_that_refuses_or_fails_is_replaced_by_the_quick_model(
    model, store, failure, reason
):
    report = FallbackReport()
    lease, engine = start(
        model, SecondChoiceReviewer(failures=[failure]), store, on_answer=report.count
    )
    feed(engine, lease, store, MESSAGES)
    with capture_logs() as logs:
        report.log()
    assert logs[0]["reason"].startswith(reason)
    deciders = [each.decided_by for each in store.export()]
    assert deciders.count("fallback") == 1
    assert "contrary" in deciders


async def test_a_daemon_stopped_while_it_waits_goes_on_as_if_it_had_not(model, store, rows):
    silent = Cascade(model, model, SecondChoiceReviewer(at_once=False))
    async with serving(Source(), silent, store, DEADLINE, timeout=600) as daemon:
        for message in MESSAGES[:40]:
            daemon.inbox.offer(message)
        await until(lambda: len(rows()) == 40 and rows()[-1].stage == "guessed")
    prompt = Cascade(model, model, SecondChoiceReviewer())
    async with serving(Source(), prompt, store, DEADLINE) as daemon:
        for message in MESSAGES[40:]:
            daemon.inbox.offer(message)
    assert finals(store) == replayed(prompt, MESSAGES)


async def test_silence_makes_links_due_through_the_reviewer(model, store):
    reviewer = SecondChoiceReviewer(at_once=False)
    cascade = Cascade(model, model, reviewer, review_below=1)
    chat = [replace(message, time=MESSAGES[0].time, kind="message") for message in MESSAGES[:5]]
    async with serving(Source(), cascade, store, Deadline(9, 0.3), timeout=600) as daemon:
        for message in chat:
            daemon.inbox.offer(message)
        await until(lambda: reviewer.answer() or len(finals(store)) == 5)
    assert {each.decided_by for each in finals(store)[1:]} == {"contrary"}
