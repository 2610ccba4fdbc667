"""The rules of the stream, over random streams, with a hash scorer and with the shipped model."""

import math
from graphlib import TopologicalSorter
from itertools import accumulate, chain, zip_longest
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.chat import random_chat
from tests.core.scorers import HashScorer
from tests.engine import Stepper
from unbraid.core.deadline import Deadline
from unbraid.core.delivery import Claim, Delivery
from unbraid.core.message import Stage
from unbraid.runtime.replay import Replay
from unbraid.storage.intake import receive
from unbraid.storage.lease import ShardLease
from unbraid.storage.store import Store
from unbraid.storage.temporary import TemporaryStore

KEY = ("", "#help")
streams = st.builds(
    lambda *args: list(random_chat(*args)), st.integers(1, 60), st.integers(0, 10**6)
)
deadlines = st.builds(Deadline, st.integers(0, 8), st.sampled_from([0, 5, 60, 600, math.inf]))


@pytest.fixture(scope="module", params=["hash", "blind to settling", "often sure", "default"])
def scorer(request, model):
    if request.param == "often sure":
        return HashScorer(sure_from=0.5)
    return model if request.param == "default" else HashScorer(request.param == "hash")


def steps(messages, scorer, deadline):
    """Return the changes after each message, and then those at the end of input."""
    engine = Stepper(scorer, deadline)
    return [*map(engine.receive, messages), engine.silence(KEY, math.inf)]


def finals(changes):
    return [assignment for step in changes for assignment in step if assignment.final]


def clocks(messages):
    return list(accumulate((message.time.timestamp() for message in messages), max))


def due_step(messages, deadline, number):
    """Return the step at which a message falls due, and whether time alone makes it due."""
    times = clocks(messages)
    for step in range(number, len(messages)):
        if times[step] - times[number] >= deadline.max_wait:
            return step, step > number
        if step - number >= deadline.lookahead:
            return step, False
    return len(messages), False


@given(streams, deadlines)
def test_each_message_is_linked_at_once_and_final_exactly_when_due(scorer, messages, deadline):
    changes = steps(messages, scorer, deadline)
    assert [each.message for each in finals(changes)] == messages
    for number, message in enumerate(messages):
        assert changes[number][-1].message == message
        step, _ = due_step(messages, deadline, number)
        assert message in [each.message for each in finals([changes[step]])]


@given(streams, streams, deadlines, st.integers(1, 40))
def test_a_replay_that_reads_ahead_links_as_one_message_at_a_time_does(
    scorer, one, two, deadline, batch
):
    other = [replace(message, channel="#other") for message in two]
    mixed = [message for turn in zip_longest(one, other) for message in turn if message]
    engine = Stepper(scorer, deadline)
    live = {each.message: each for each in finals([*map(engine.receive, mixed), engine.end()])}
    with patch("unbraid.runtime.replay._BATCH", batch):
        replayed = list(chain.from_iterable(Replay(scorer, deadline).play("log", mixed)))
    assert replayed == [live[message] for message in mixed]


@given(streams, deadlines)
def test_a_settled_parent_and_a_final_link_never_change(scorer, messages, deadline):
    latest = {}
    for step in steps(messages, scorer, deadline):
        for new in step:
            old = latest.get(new.message.id)
            assert old is None or not old.final
            if old and old.stage is Stage.SETTLED:
                assert new.stage is not Stage.PROVISIONAL
                has_left_a_loop = (new.parent, new.decided_by) == (None, "platform")
                assert has_left_a_loop or replace(new, thread=old.thread, stage=old.stage) == old
            latest[new.message.id] = new


@given(streams, deadlines)
def test_after_every_step_each_message_is_in_its_parents_thread(scorer, messages, deadline):
    latest, final_too_early = {}, set()
    for step in steps(messages, scorer, deadline):
        known = set(latest)
        latest |= {each.message.id: each for each in step}
        for message_id, each in latest.items():
            parent = latest.get(each.parent)
            assert parent or each.parent in (None, each.message.reply_to)
            if each.final and each.parent not in known and each.thread == each.parent:
                final_too_early.add(message_id)
            if message_id not in final_too_early:
                assert each.thread == (parent.thread if parent else each.parent or message_id)


@given(streams, deadlines)
def test_links_form_no_loop(scorer, messages, deadline):
    links = finals(steps(messages, scorer, deadline))
    TopologicalSorter({each.message.id: [each.parent] for each in links}).prepare()


@given(streams, deadlines, st.data())
def test_nothing_past_its_deadline_informs_a_link(scorer, messages, deadline, data):
    number = data.draw(st.integers(0, len(messages) - 1))
    step, by_time = due_step(messages, deadline, number)
    hidden = step if by_time else step + 1
    other_future = messages[:hidden] + [
        replace(message, id=f"x{message.id}", speaker=messages[number].speaker, text="quilloa: ok")
        for message in messages[hidden:]
    ]
    expected = finals(steps(messages, scorer, deadline))[number]
    assert finals(steps(other_future, scorer, deadline))[number] == expected


@given(streams, deadlines, st.floats(0, 1))
def test_a_live_channel_decides_as_its_replay_does(scorer, messages, deadline, share):
    engine, times, live = Stepper(scorer, deadline), clocks(messages), []
    for message, now, following in zip(messages, times, [*times[1:], None], strict=True):
        live.append(engine.receive(message))
        live.append(
            engine.silence(KEY, math.inf if following is None else share * (following - now))
        )
    assert finals(live) == finals(steps(messages, scorer, deadline))


@given(streams, deadlines, st.sets(st.integers(0, 60)))
def test_a_channel_rebuilt_from_its_rows_decides_the_same(scorer, messages, deadline, restarts):
    kept, changes = TemporaryStore(), []
    engine = Stepper(scorer, deadline, kept)
    for number, message in enumerate(messages):
        if number in restarts:
            engine.save()
            engine = Stepper(scorer, deadline, kept)
        changes.append(engine.receive(message))
    assert [*changes, engine.silence(KEY, math.inf)] == steps(messages, scorer, deadline)


@settings(max_examples=3)
@given(st.integers(0, 10**6), deadlines)
@pytest.mark.slow
def test_a_long_channel_rebuilt_from_sql_decides_the_same(tmp_path_factory, scorer, seed, deadline):
    messages, changes = list(random_chat(1500, seed)), []
    with Store(str(tmp_path_factory.mktemp("rules") / "chat.db")) as store:
        receive(store.database, [Delivery("", messages=messages)])
        for _ in range(0, len(messages), 97):
            lease = ShardLease(store)
            lease.claim(Claim(""))
            engine = Stepper(scorer, deadline, lease)
            changes += map(engine.receive, lease.undecided(97))
            engine.save()
        assert len(lease.recent(messages[0].key, scorer.history)) <= scorer.history + 9
    assert changes == steps(messages, scorer, deadline)[:-1]


@given(streams, deadlines)
def test_skipping_unaffected_messages_changes_no_link(model, messages, deadline):
    thorough = type(model)(model.weights, model.name)
    thorough.sees_settling = True
    assert steps(messages, thorough, deadline) == steps(messages, model, deadline)
