"""A wrong time affects only its own message."""

import json
import warnings
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.chat import START, payload, said
from tests.released.observe import post, serving
from tests.runtime.test_importing import as_log, chat, importer
from tests.runtime.test_replay import replay
from tests.servers.process import eventually
from unbraid import InputError, disentangle
from unbraid.evaluation.decoding import decode
from unbraid.formats.labels.labelled import LabelledLog
from unbraid.runtime.times import TimeCheck, check_batch
from unbraid.storage.erasure import delete_before

YEAR = timedelta(days=365)


def shifted(messages, places, shift):
    return [replace(m, time=m.time + shift * (at in places)) for at, m in enumerate(messages)]


def in_pairs(count):
    """Messages 2n and 2n + 1 have one time, so that a neighbour's time can be the true one."""
    messages = chat(count)
    return [replace(each, time=messages[at - at % 2].time) for at, each in enumerate(messages)]


@pytest.mark.parametrize(
    ("places", "years"),
    [
        ([0], 1),
        ([0, 1], 1),
        ([21], 1),
        (range(21, 26), 1),
        ([38], 1),
        ([39], 100),
        ([21], 1 / 365),
    ],
    ids=str,
)
def test_only_the_wrong_times_are_changed_and_to_a_neighbours(places, years):
    right, other = chat(40), [said(n, channel="#other", seconds=-(10**8)) for n in range(40)]
    wrong = shifted(right, places, years * YEAR)
    mixed = [each for pair in zip(wrong, other, strict=True) for each in pair]
    with pytest.warns(UserWarning, match=f"log: {len(places)} message.* far from"):
        corrected = list(TimeCheck("log").correct(mixed))
    time = right[places[0] - 1 if places[0] else len(places)].time
    expected = [replace(m, time=time) if at in places else m for at, m in enumerate(right)]
    assert (corrected[::2], corrected[1::2]) == (expected, other)


@pytest.mark.parametrize("places", [[0], [1], range(21, 26), [39]], ids=str)
def test_a_time_that_is_behind_stays_and_changes_no_other(places):
    messages, check = shifted(chat(40), places, -YEAR), TimeCheck("log")
    with warnings.catch_warnings(action="error"):
        assert list(check.correct(messages)) == messages
    assert check.goes_back_at is None


def test_an_old_message_that_retention_deleted_does_not_return_among_newer_ones(model, store):
    messages = shifted(chat(20), [10], -YEAR)
    replay(model, messages, store)
    assert delete_before(store.database, START - YEAR / 2) == 1
    with pytest.warns(UserWarning, match="1 message"):
        replay(model, messages, store)
    assert len(list(store.export())) == 19


@pytest.mark.parametrize("years", [0.5, 100])
@pytest.mark.parametrize("platform", ["http", "kafka"])
def test_old_chat_that_is_sent_to_a_daemon_is_corrected_too(request, run, rows, platform, years):
    """Both send one batch. On MQTT, the batches would depend on timing."""
    messages = in_pairs(60)
    payloads = list(map(payload, shifted(messages, [31], years * YEAR)))
    if platform == "http":
        with serving(run) as client:
            post(client, "#help", payloads)
    else:
        kafka = request.getfixturevalue("kafka")
        kafka.send_batches([(b"#help", json.dumps(each).encode()) for each in payloads])
        run(kafka=kafka.table())
    eventually(lambda: len(rows()) == 60)
    assert [row.time for row in rows()] == [each.time for each in messages]


def test_a_live_message_among_old_chat_keeps_its_time():
    messages = chat(40)
    messages[20] = replace(messages[20], time=datetime.now(UTC))
    assert check_batch("kafka", messages, pytest.fail) == messages


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from([0, 1, 3, 400]))), st.booleans())
def test_a_log_in_order_is_unchanged_whatever_its_pauses(steps, is_pipe):
    time, messages = START - 100 * YEAR, []
    for number, (channel, days) in enumerate(steps[:60]):
        messages.append(
            replace(said(number, channel=channel), time=(time := time + timedelta(days)))
        )
    said_why = []
    assert list(TimeCheck("log", is_pipe, said_why.append).correct(messages)) == messages
    ends_late = len(messages) > 1 and steps[len(messages) - 1][1] == 400
    assert len(said_why) <= ends_late


@pytest.mark.parametrize("is_pipe", [False, True])
def test_a_last_message_long_after_all_others_is_kept_and_pointed_out(is_pipe):
    messages = shifted(shifted(chat(40), range(40), -3 * YEAR), [39], YEAR)
    with pytest.warns(UserWarning, match="log: the last message is dated 2024-03-01.* 365 days"):
        assert list(TimeCheck("log", is_pipe).correct(messages)) == messages


def test_a_right_time_among_many_that_are_behind_is_kept():
    messages = shifted(chat(40), [*range(10, 14), *range(15, 22)], -YEAR)
    assert list(TimeCheck("log", warn=pytest.fail).correct(messages)) == messages


@pytest.mark.parametrize(
    "days_ago",
    [
        [0, "unset", 0, -365, 0],
        [0, 3, 0, -365, 0],
        ["unset", 2, "unset", "unset", "unset", 2],
        ["unset", -365],
        [900, 2, 900, 2],
    ],
    ids=str,
)
def test_a_daemon_does_not_move_a_time_back_to_a_doubtful_neighbours(days_ago):
    """Retention would then drop the message. The inbox deals with a time in the future."""
    now, unset = datetime.now(UTC), datetime.fromtimestamp(5, UTC)
    times = [unset if days == "unset" else now - timedelta(days) for days in days_ago]
    messages = [replace(said(number), time=time) for number, time in enumerate(times)]
    assert check_batch("http", messages, pytest.fail) == messages


@pytest.mark.parametrize("age", [timedelta(hours=3), YEAR], ids=["live", "old"])
def test_a_pipe_does_not_believe_a_first_time_that_is_in_the_future(age):
    now = datetime.now(UTC)
    right = shifted(chat(30), range(30), now - START - age)
    with pytest.warns(UserWarning, match="1 message"):
        corrected = list(TimeCheck("-", is_pipe=True).correct(shifted(right, [0], 2 * YEAR)))
    assert corrected == [replace(right[0], time=right[1].time), *right[1:]]


def test_in_a_live_pipe_a_new_channel_that_starts_in_the_future_gets_the_present():
    now = datetime.now(UTC)
    lines = [replace(said(0), time=now), replace(said(1, channel="#new"), time=now + YEAR)]
    with pytest.warns(UserWarning, match="1 message"):
        _, corrected = TimeCheck("-", is_pipe=True).correct(lines)
    assert now <= corrected.time <= datetime.now(UTC)


def test_a_replay_stores_what_it_would_have_with_the_right_time(model, store):
    messages = in_pairs(120)
    with pytest.warns(UserWarning, match="1 message"):
        replay(model, shifted(messages, [31], YEAR), store)
    assert list(store.export()) == replay(model, messages)


def test_an_import_stores_the_right_time_and_does_so_once(model, store):
    messages = in_pairs(120)
    for _ in range(2):
        with pytest.warns(UserWarning, match="1 message"):
            list(importer(store, model).play("log", as_log(shifted(messages, [31], YEAR))))
    assert [each.message.time for each in store.export()] == [each.time for each in messages]


def test_the_library_and_evaluation_link_as_with_the_right_time(model):
    def links(messages):
        log = LabelledLog("log", messages, {(0, 0)})
        rows = disentangle(map(payload, messages))
        return [row["parent"] for row in rows], decode([log], model, model.deadline)

    messages = in_pairs(120)
    with pytest.warns(UserWarning, match="1 message"):
        assert links(shifted(messages, [31], YEAR)) == links(messages)


def test_too_many_wrong_times_in_a_row_are_pointed_out(model):
    with pytest.warns(UserWarning, match="the time of #help goes back to 2026-03-01"):
        replay(model, shifted(chat(60), range(10, 30), YEAR))


def test_a_live_pipe_is_not_held_back_by_a_pause_or_a_wrong_time():
    now = datetime.now(UTC)
    lines = (replace(said(0), time=now + n * YEAR) for n in (-2, 0, 1, -1, 0))
    corrected = TimeCheck("-", is_pipe=True).correct(lines)
    assert [next(corrected).time for _ in range(4)] == [now - 2 * YEAR, now, now, now - YEAR]
    assert next(lines).time == now


def test_a_wrong_time_that_had_to_be_believed_does_not_replace_the_right_ones():
    messages = chat(40)
    messages[20] = replace(messages[20], time=datetime.now(UTC))
    assert list(TimeCheck("-", is_pipe=True).correct(messages)) == messages


def test_messages_that_wait_for_later_ones_are_not_lost_at_a_bad_line():
    def messages():
        yield said(0)
        raise InputError("line 2")

    corrected = TimeCheck("log").correct(messages())
    assert next(corrected) == said(0)
    with pytest.raises(InputError):
        next(corrected)
