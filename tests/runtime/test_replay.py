from unittest.mock import Mock

import pytest
from msgspec.structs import replace

from tests.chat import payload, random_chat, said
from tests.core.scorers import HashScorer
from tests.runtime.test_importing import readings
from unbraid import Disentangler, InputError, Message
from unbraid.runtime import repeats
from unbraid.runtime.replay import Replay
from unbraid.storage.temporary import TemporaryStore


def replay(model, messages, store=None):
    replayer = Replay(model, model.deadline, store)
    return [each for batch in replayer.play("log", messages) for each in batch]


def test_each_message_comes_once_final_and_in_order_though_a_channel_falls_silent(model):
    messages = [said(0, channel="#quiet"), *random_chat(1200), said(1, channel="#quiet")]
    assignments = replay(model, messages)
    assert [each.message for each in assignments] == messages
    assert all(each.final for each in assignments)


def test_channels_do_not_affect_each_other(model):
    one, two = list(random_chat(200, 1, "#one")), list(random_chat(200, 2, "#two"))
    mixed = replay(model, [message for pair in zip(one, two, strict=True) for message in pair])
    assert (mixed[::2], mixed[1::2]) == (replay(model, one), replay(model, two))


@pytest.mark.parametrize("returns", [False, True])
def test_an_evicted_channel_gets_the_same_links_and_is_rebuilt_only_if_it_returns(
    monkeypatch, returns
):
    quiet = [said(number, channel="#quiet") for number in range(20)]
    messages = [*quiet[:10], *random_chat(700), *quiet[10:] * returns]
    expected, opened, recent = replay(HashScorer(), messages), [], TemporaryStore.recent

    def recording(self, key, history):
        opened.append(key.channel)
        return recent(self, key, history)

    monkeypatch.setattr(TemporaryStore, "recent", recording)
    monkeypatch.setattr("unbraid.runtime.engine.IDLE_AFTER", 100)
    assert replay(HashScorer(), messages) == expected
    assert opened.count("#quiet") == 1 + returns


def test_a_repeated_id_is_skipped_with_a_warning(model):
    messages = list(random_chat(700))
    with pytest.warns(UserWarning, match="skipped 2 .* the first is '3'"):
        assert replay(model, [*messages, messages[3], messages[-1]]) == replay(model, messages)


def test_what_came_before_a_bad_line_is_not_lost(model, store):
    def messages():
        yield from random_chat(30)
        raise InputError("line 31")

    with pytest.raises(InputError, match="line 31"):
        replay(model, messages(), store)
    assert len(list(store.export())) == 30


def test_a_log_that_has_grown_adds_only_its_new_messages(model, store):
    messages = list(random_chat(120))
    before = replay(model, messages[:80], store)
    after = replay(model, messages, store)
    assert after[:80] == before
    assert list(store.export()) == after == replay(model, messages, store)


def test_another_log_with_the_same_identity_is_refused_and_not_skipped(model, store):
    replay(model, [said(0), said(1)], store)
    with pytest.raises(InputError, match="another message '1'"):
        replay(model, [said(0), replace(said(1), text="something else")], store)


def test_two_logs_with_one_identity_are_refused_in_one_replay(model):
    replayer = Replay(model, model.deadline)
    list(replayer.play("monday", [said(0), said(1)]))
    with pytest.raises(InputError, match=r"tuesday: .* another message '1'"):
        list(replayer.play("tuesday", [said(0), said(1, "bo")]))


def test_a_log_that_ended_in_half_a_line_can_still_grow(model, store):
    replay(model, [said(0, text="hel")], store)
    assert len(replay(model, [said(0, text="hello"), said(1)], store)) == 2


def test_a_log_that_is_stored_under_another_name_already_is_pointed_out(model, store):
    replay(model, [said(0, origin="log-1")], store)
    with pytest.warns(UserWarning, match="copy of log-1 repeats chat that is stored as #help"):
        replay(model, [said(0, channel="copy", origin="log-1")], store)


def test_a_message_that_a_daemon_is_deciding_is_left_to_it(model, store):
    store.add(Disentangler().add(said(0)))
    with pytest.raises(InputError, match="a daemon has not finished linking"):
        replay(model, [said(0)], store)


def test_the_library_gives_the_links_that_replay_gives(model):
    messages, disentangler = list(random_chat(600)), Disentangler()
    changes = [each for message in messages for each in disentangler.add(payload(message))]
    assert disentangler.add(messages[0]) == []
    changes += disentangler.finish()
    assert [each for each in changes if each.final] == replay(model, messages)


def test_the_library_can_be_told_of_silence():
    disentangler = Disentangler(max_wait=60)
    (provisional,) = disentangler.add(said(0))
    assert not provisional.final
    assert disentangler.expire("#help", 59) == disentangler.expire("#other", 60) == []
    assert [each.final for each in disentangler.expire("#help", 60)] == [True]


@pytest.mark.parametrize(
    "setting",
    [{"lookahead": "3"}, {"lookahead": 2.5}, {"max_wait": "60"}, {"llm": {"cache": ""}}],
    ids=str,
)
def test_a_bad_setting_from_python_is_named(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        Disentangler(**setting)


def test_a_messages_time_must_be_a_datetime():
    with pytest.raises(InputError, match="must be a datetime, not '2026-03-01'"):
        Message("#help", "1", "ana", "hi", "2026-03-01")


def test_a_log_that_an_older_version_read_differently_keeps_its_stored_messages(model, store):
    old, new = readings()
    assert replay(model, old, store) == replay(model, new, store)


def test_one_cross_posted_line_is_not_taken_for_a_repeated_channel(model, store, recwarn):
    replay(model, [said(0, channel=f"#{n}", text=f"line {n // 2}") for n in range(4)], store)
    assert not recwarn


def test_an_announcement_to_every_channel_causes_no_warning_and_work_only_in_proportion(
    model, store, recwarn, monkeypatch
):
    compare = Mock(wraps=repeats.is_zone_offset)
    monkeypatch.setattr(repeats, "is_zone_offset", compare)
    replay(model, [said(0, channel=f"#{n}", text="back at noon") for n in range(100)], store)
    assert not recwarn
    assert 100 <= compare.call_count <= 1000


def test_repeats_are_pointed_out_though_no_hour_has_many_lines(model, store):
    days = [said(day, text=f"day {day}", seconds=86400 * day) for day in range(4)]
    replay(model, [replace(each, origin=f"log-{each.id}") for each in days], store)
    with pytest.warns(UserWarning, match="#help of joined repeats chat"):
        replay(model, [replace(each, origin="joined") for each in days], store)


def daily(channel, lines_of_day, days):
    lines = [(day, *line) for day in range(days) for line in lines_of_day(day)]
    return [
        said(number, speaker, text, channel=channel, seconds=86400 * day)
        for number, (day, speaker, text) in enumerate(lines)
    ]


@pytest.mark.parametrize("count", [1, 2])
def test_repeats_are_pointed_out_though_each_day_has_the_same_greeting(model, store, count):
    def lines(day):
        return [("ana", "good morning"), ("bo", f"day {day}")][:count]

    replay(model, daily("#old", lines, 60), store)
    with pytest.warns(UserWarning, match="#new of .* repeats chat that is stored as #old"):
        replay(model, daily("#new", lines, 60), store)


def test_the_warning_names_the_copy_and_not_a_channel_that_shares_one_line(model, store, recwarn):
    for channel, days in {"#a": 1, "#old": 10, "#z": 1}.items():
        chat = daily(channel, lambda day: [("ana", f"day {day}")], days)
        store.add(replay(model, chat))
    replay(model, daily("#new", lambda day: [("ana", f"day {day}")], 10), store)
    (warning,) = recwarn
    assert "repeats chat that is stored as #old" in str(warning.message)


def test_an_announcement_of_several_lines_is_not_taken_for_repeats(model, store, recwarn):
    def chat(channel):
        announcement = [("ana", f"news {n}") for n in range(3)]
        return daily(channel, lambda _: [*announcement, ("bo", f"hello {channel}")], 1)

    replay(model, chat("#a") + chat("#b"), store)
    assert not recwarn
