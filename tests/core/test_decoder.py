import math

import pytest

from tests.chat import random_chat, said
from tests.core.scorers import Scripted
from tests.engine import Stepper
from unbraid import InputError
from unbraid.core.deadline import Deadline
from unbraid.core.decoder import Decoder
from unbraid.core.message import Stage
from unbraid.runtime.engine import Engine, decide
from unbraid.storage.temporary import TemporaryStore


def play(scorer, messages, lookahead=2, max_wait=math.inf):
    """Link the messages, and return each one's latest assignment by its id."""
    engine = Stepper(scorer, Deadline(lookahead, max_wait))
    return {each.message.id: each for message in messages for each in engine.receive(message)}


def test_an_easy_later_message_is_settled_first_and_informs_a_hard_one():
    def hard(window):
        informed = window.end > 2 and window[2].stage is Stage.SETTLED
        return {1: 0.7, 0: 0.3} if informed else {1: 0.45, 0: 0.55}

    scorer = Scripted({"1": hard, "2": {1: 0.9, 0: 0.1}, "3": {0: 0.5, 1: 0.5}})
    latest = play(scorer, map(said, range(4)))
    assert (latest["1"].parent, latest["1"].final) == ("0", True)
    assert (latest["2"].stage, latest["2"].thread) == (Stage.SETTLED, "0")
    assert latest["3"].stage is Stage.PROVISIONAL


def test_settling_an_unchanged_link_rescores_nothing_unless_the_scorer_sees_settling():
    scorer = Scripted({"0": {0: 0.5}}, sees_settling=False)
    play(scorer, map(said, range(3)))
    assert [ids for ids, _ in scorer.requests] == [["0"], ["1"], ["2"], ["0", "1"]]


@pytest.mark.parametrize(
    ("confidence", "stage"),
    [(0.99, Stage.SETTLED), (0.95, Stage.SETTLED), (0.94, Stage.PROVISIONAL)],
)
def test_a_first_link_is_settled_on_arrival_only_if_it_is_sure(confidence, stage):
    scorer = Scripted({"1": {1: confidence, 0: 1 - confidence}})
    scorer.sure_from = 0.95
    link = play(scorer, map(said, range(2)))["1"]
    assert (link.parent, link.stage) == ("0", stage)


@pytest.mark.parametrize(("confidence", "parent"), [(0.96, "0"), (0.94, None)])
def test_what_is_said_later_moves_an_unsure_link_but_not_a_sure_one(confidence, parent):
    def odds(window):
        return {1: confidence, 0: 1 - confidence} if window.end == 2 else {0: 1.0}

    scorer = Scripted({"1": odds})
    scorer.sure_from = 0.95
    link = play(scorer, map(said, range(4)))["1"]
    assert (link.parent, link.final) == (parent, True)
    assert sum("1" in ids for ids, _ in scorer.requests) == (1 if parent else 2)


def test_a_sure_links_thread_follows_its_unsure_parent():
    def odds(window):
        return {0: 0.6, 1: 0.4} if window.end == 2 else {1: 0.9, 0: 0.1}

    scorer = Scripted({"1": odds, "2": {1: 1.0}})
    scorer.sure_from = 0.95
    assert play(scorer, map(said, range(3)))["2"].thread == "1"
    assert play(scorer, map(said, range(4)))["2"].thread == "0"


def test_left_to_right_no_link_is_settled_out_of_turn():
    scorer = Scripted({"1": {1: 1.0}})
    scorer.sure_from = 0.95
    engine = Stepper(scorer, Deadline(2, math.inf, easy_first=False))
    assert [engine.receive(said(n))[-1].stage for n in range(2)] == [Stage.PROVISIONAL] * 2


def test_a_link_that_is_to_be_reviewed_waits_however_sure_it_is():
    scorer = Scripted({"1": {1: 0.97, 0: 0.03}})
    scorer.sure_from, scorer.review_below = 0.95, 0.98
    latest = play(scorer, map(said, range(2)))
    assert [each.stage for each in latest.values()] == [Stage.SETTLED, Stage.PROVISIONAL]


def test_links_that_a_new_messages_time_makes_due_are_decided_without_that_message():
    scorer = Scripted({})
    latest = play(scorer, [said(0), said(1), said(2, seconds=500)], lookahead=9, max_wait=60)
    assert [each.final for each in latest.values()] == [True, True, False]
    assert [ids for ids, newest in scorer.requests if newest == "2"] == [["2"]]


def test_the_likeliest_thread_beats_the_likeliest_parent():
    scorer = Scripted({"1": {1: 1.0}, "3": {1: 0.4, 2: 0.35, 3: 0.25}})
    link = play(scorer, map(said, range(4)))["3"]
    assert (link.parent, link.thread, link.confidence) == ("1", "0", 0.35)


@pytest.mark.parametrize(
    ("odds", "thread", "parent"),
    [
        ({1: 0.7, 2: 0.1, 3: 0.2}, "0", "0"),
        ({1: 0.7, 0: 0.3}, "0", "1"),  # No candidate is in the thread, so its latest is taken.
        ({1: 1.0}, "3", None),
    ],
)
def test_a_scorer_can_answer_with_a_thread(odds, thread, parent):
    link = play(Scripted({"1": {1: 1.0}, "3": odds}, {"3": thread}), map(said, range(4)))["3"]
    assert (link.thread, link.parent) == (thread, parent)


def test_a_stated_reply_is_fixed_however_far_back_it_points():
    messages = [*map(said, range(50)), said(50, reply_to="1")]
    link = play(Scripted({"1": {1: 1.0}}), messages)["50"]
    assert (link.parent, link.thread, link.confidence, link.decided_by) == ("1", "0", 1, "platform")


def test_replies_to_an_unknown_parent_share_its_id_as_their_thread():
    latest = play(Scripted({}), [said(0, reply_to="gone"), said(1, reply_to="gone")])
    assert [(each.parent, each.thread) for each in latest.values()] == [("gone", "gone")] * 2


def links(latest):
    return {name: (each.parent, each.thread) for name, each in latest.items()}


def test_a_parent_that_arrives_after_its_reply_is_final_starts_their_thread():
    chat = [said(0), said(1, reply_to="5"), said(2), said(3), said(4), said(5)]
    latest = play(Scripted({"5": {5: 0.9, 0: 0.1}}), chat)
    assert (links(latest)["1"], links(latest)["5"]) == (("5", "5"), (None, "5"))
    assert latest["5"].confidence == 0.1


@pytest.mark.parametrize(("distance", "parent", "thread"), [(2, "0", "0"), (1, None, "2")])
def test_a_late_parent_is_linked_to_anything_but_its_own_reply(distance, parent, thread):
    latest = links(
        play(Scripted({"2": {distance: 1.0}}), [said(0), said(1, reply_to="2"), said(2)])
    )
    assert (latest["1"], latest["2"]) == (("2", thread), (parent, thread))


def test_an_early_reply_follows_its_parent_into_a_thread_which_then_cannot_change():
    def changes_its_mind(window):
        return {0: 0.6, 1: 0.4} if window.end < 5 else {2: 1.0}

    chat = [said(0, reply_to="3"), said(1), said(2), said(3, reply_to="2"), *map(said, range(4, 9))]
    latest = links(play(Scripted({"2": changes_its_mind}), chat, lookahead=3))
    assert [latest[name] for name in "023"] == [("3", "2"), (None, "2"), ("2", "2")]


def test_a_guessed_link_gives_way_where_a_stated_reply_would_close_a_loop():
    chat = [said(3, reply_to="2"), said(1), said(2, reply_to="1")]
    latest = play(Scripted({"1": {1: 1.0}}), chat)
    assert links(latest) == {"3": ("2", "1"), "1": (None, "1"), "2": ("1", "1")}


@pytest.mark.parametrize("lookahead", [0, 2])
def test_of_stated_replies_in_a_loop_the_last_starts_the_thread(lookahead):
    latest = play(Scripted({}), [said(0, reply_to="1"), said(1, reply_to="0")], lookahead)
    assert links(latest) == {"0": ("1", "1"), "1": (None, "1")}


def test_a_message_cannot_answer_itself():
    assert play(Scripted({}), [said(0, reply_to="0")])["0"].parent is None


def test_messages_inside_a_native_thread_take_no_place_in_the_window():
    inside = [said(number, reply_to="0", in_thread=True) for number in range(2, 40)]
    latest = play(Scripted({"40": {1: 1.0}}), [said(0), said(1), *inside, said(40)])
    assert latest["40"].parent == "1"
    assert {latest[message.id].thread for message in inside} == {"0"}


def test_due_in_is_the_silence_that_makes_the_oldest_message_due():
    scorer = Scripted({})
    decoder = Decoder(scorer, Deadline(9, 60))
    for message in (said(0), said(1, seconds=20)):
        decide(decoder.receive(message), scorer)
    assert decoder.due_in == 40
    assert decide(decoder.expire(39.9), scorer) == []
    assert [each.final for each in decide(decoder.expire(40), scorer)] == [True]
    decide(decoder.finish(), scorer)
    assert decoder.due_in is None


def test_an_idle_channel_leaves_memory_and_comes_back_the_same(model, monkeypatch):
    first, second = list(random_chat(300, 1, "#one")), list(random_chat(50, 2, "#two"))
    expected = play(model, first)
    monkeypatch.setattr("unbraid.runtime.engine.IDLE_AFTER", 10)
    engine, latest = Stepper(model, Deadline(2, math.inf)), {}
    for message in first[:200] + second + first[200:]:
        changes = engine.receive(message)
        engine.save()
        if message.channel == "#one":
            latest |= {each.message.id: each for each in changes}
    assert latest == expected
    assert [key.channel for key in engine._decoders] == ["#one"]


def test_a_channel_can_be_rebuilt_with_a_shorter_look_ahead(model):
    messages, kept = list(random_chat(51, replies=False)), TemporaryStore()
    engine = Stepper(model, Deadline(20, math.inf), kept)
    for message in messages[:50]:
        engine.receive(message)
    engine.save()
    changes = Stepper(model, Deadline(5, math.inf), kept).receive(messages[50])
    assert [each.message for each in changes if each.final] == messages[30:46]


def test_the_end_of_input_does_not_gather_every_channel_in_memory():
    held = []
    engine = Engine(
        Scripted({}), Deadline(2, math.inf), on_change=lambda _: held.append(len(engine._decoders))
    )
    engine.add(said(0, channel=f"#{number}") for number in range(5))
    engine.finish()
    assert held[5:] == [5, 4, 3, 2, 1]
    assert not engine._decoders


@pytest.mark.parametrize("deadline", [(-1, 1), (101, 1), (1, -1), (1, math.nan)])
def test_an_invalid_deadline_is_refused(deadline):
    with pytest.raises(InputError, match="must be"):
        Deadline(*deadline)
