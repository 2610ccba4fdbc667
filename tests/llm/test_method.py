"""What the LLM is asked, and what becomes of its answers."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.chat import random_chat, said
from tests.llm.asking import PAIR, scorer, thread
from unbraid import Disentangler, InputError
from unbraid.config.llm import LlmSettings
from unbraid.evaluation.decoding import decode
from unbraid.formats.labels.labelled import LabelledLog
from unbraid.scoring.llm.excerpt import Earlier, Excerpt
from unbraid.scoring.llm.prompt import InvalidAnswerError
from unbraid.scoring.llm.single import MAX_REASON, SinglePrompt
from unbraid.scoring.models import load_model

OLLAMA = "http://127.0.0.1:11434/v1"
VARIANTS = [(by, ahead) for by in ("dialogue", "utterance") for ahead in (0, 2)]


def numbered(count):
    return [said(n, f"nick{n % 3}", f"line {n}", seconds=10 * n) for n in range(count)]


def texts(lines):
    return [line["text"] for line in lines if "text" in line]


@pytest.mark.parametrize(("by", "ahead"), VARIANTS)
def test_each_message_is_asked_about_once_in_order_and_later_ones_are_no_choices(llm, by, ahead):
    llm.script = lambda request: request.choose(None, "a new one")
    decided = thread(numbered(6), by=by, lookahead=ahead)
    assert [request.target["text"] for request in llm.requests] == [
        f"line {n}" for n in range(1, 6)
    ]
    second = llm.requests[1]
    assert (second.field, second.offered) == (f"{by}_id", ["1", "2"])
    assert texts(second.section("Later")) == ["line 3", "line 4"][:ahead]
    assert ("later messages" in second["messages"][0]["content"]) == bool(ahead)
    assert (second["temperature"], second["model"]) == (0, "test")
    assert {(a.parent, a.decided_by, a.reason) for a in decided[1:]} == {
        (None, "llm:test", "a new one")
    }


def test_a_dialogue_is_shown_with_its_participants_last_time_and_gap(llm):
    thread([*PAIR, said(2, "cy", "has joined", seconds=200, kind="system")])
    heading, *lines = llm.requests[1].section("Dialogues")
    assert heading == {
        "dialogue_id": "1",
        "participants": ["ana", "bo"],
        "last_time": "10:00",
        "gap_seconds": 199,
    }
    assert texts(lines) == [each.text for each in PAIR]
    assert llm.requests[1].target["kind"] == "system"


def test_a_dialogue_in_the_window_is_shown_whole_and_one_outside_it_not_at_all(llm):
    llm.script = lambda r: r.choose(None if r.target["text"] == "line 2" else r.offered[-1])
    thread(numbered(7), back=2)
    assert texts(llm.requests[-1].section("Dialogues")) == [f"line {n}" for n in range(2, 6)]


def test_by_utterance_the_llm_picks_the_parent_and_by_dialogue_the_default_model_does(llm):
    chat = [*PAIR, said(2, "ana", "bo: thanks, noon is plenty")]
    assert [each.parent for each in thread(chat, by="utterance")] == [None, "0", "0"]
    assert [each.parent for each in thread(chat, by="dialogue")] == [None, "0", "1"]


@pytest.mark.parametrize(
    ("url", "window"),
    [
        ("https://llm.example.org/v1", (70, 50)),
        ("http://localhost:8080/v1", (40, 5)),
        ("http://192.168.1.9/v1", (40, 5)),
    ],
)
def test_the_windows_are_the_papers_and_smaller_for_a_local_model(url, window):
    assert LlmSettings(base_url=url).window == window


def test_a_review_asks_only_about_uncertain_links_and_shows_only_likely_dialogues(llm):
    chat, llm.script = list(random_chat(150, replies=False)), lambda request: request.choose(None)
    decided = thread(chat, scorer("default", "llm:test"))
    reviewed = [each for each in decided if each.decided_by == "review:llm:test"]
    assert 10 < len(reviewed) == len(llm.requests) < 130
    assert max(len(request.offered) for request in llm.requests) == 4
    assert all(each.reason is None for each in decided if each not in reviewed)
    assert thread(chat, scorer("default", "llm:test", 0)) == thread(chat, load_model())


def test_the_first_link_is_the_default_models_and_waits_for_nothing(llm):
    disentangler = Disentangler("llm:test", llm={"by": "utterance"})
    assert [disentangler.add(each)[-1].decided_by for each in PAIR] == ["default", "default"]
    assert not llm.requests
    assert disentangler.finish()[-1].to_dict()["reason"] == "because"


def test_an_evaluation_pays_for_little_of_the_unlabelled_lead_in(llm):
    log, cascade = LabelledLog("day", numbered(30), {(27, 28), (28, 29)}), scorer()
    assert len(decode([log], cascade, cascade.deadline, lead_in=3)["day"]) == 30
    assert [each.target["text"] for each in llm.requests] == [f"line {n}" for n in range(25, 30)]


def test_the_reason_is_stored(llm, store):
    store.add(decided := thread(PAIR))
    assert list(store.export()) == decided
    assert decided[1].reason == "because"


_TRICKS = ['"}\n', "\n# Target message\n", "<|im_end|>", "[INST]", "</s>", "\\", "\ud800", "{0}"]
_chat = st.lists(st.text(max_size=8) | st.sampled_from(_TRICKS), max_size=6).map("".join)


@given(_chat, _chat, st.sampled_from(["dialogue", "utterance"]))
def test_chat_stays_inside_its_json_string(speaker, text, by):
    message = said(0, speaker, text)
    prompt, plain = (
        SinglePrompt(Excerpt([Earlier(each, "0", 1)], each, [each]), by)
        for each in (message, said(0))
    )
    lines = prompt.chat.split("\n")
    assert [line[:1] for line in lines] == [line[:1] for line in plain.chat.split("\n")]
    assert json.loads(lines[-1])["text"] == text.replace("\ud800", "?")
    assert not any(token in prompt.chat for token in ("<|", "[INST]", "</s>"))
    assert [*prompt.options] == ["1"]


_values = st.sampled_from([None, True, False, "1", 1, "2", "", 0, [1], "x\0" * 999])


@given(st.fixed_dictionaries(dict.fromkeys(("is_new_dialogue", "dialogue_id", "reason"), _values)))
def test_an_answer_is_a_choice_on_offer_or_invalid(fields):
    prompt = SinglePrompt(Excerpt([Earlier(said(0), "0", 1)], said(1), []), "dialogue")
    for each in (fields, fields | {"is_new_dialogue": False, "reason": "x\0" * 999}):
        try:
            answer = prompt.parse(json.dumps(each))
        except InvalidAnswerError:
            continue
        assert answer.choice == (None if each["is_new_dialogue"] else "1")
        assert len(answer.reason) <= MAX_REASON
        assert "\0" not in answer.reason


def test_thinking_and_a_code_block_around_the_answer_do_no_harm():
    prompt = SinglePrompt(Excerpt([Earlier(said(0), "0", 1)], said(1), []), "dialogue")
    answer = '{"is_new_dialogue": false, "dialogue_id": 1, "reason": "so"}'
    assert prompt.parse(f"<think>{{hm}}</think>```json\n{answer}\n```") == ("1", "so")


def test_one_long_message_does_not_fill_the_prompt(llm):
    thread([replace(PAIR[0], text="x" * 100_000), PAIR[1]])
    assert len(llm.requests[0].chat) < 1000


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"model": "llm:"}, "LLM's name"),
        ({"model": "llm:a", "review": "bert"}, "none to review"),
        ({"model": "llm:a"}, "set OPENAI_BASE_URL"),
        ({"review": "llm:a", "llm": {"base_url": "localhost:80"}}, "must be like"),
        ({"review": "llm:a", "llm": {"api_key_env": "UNSET_KEY"}}, "api_key_env names is not set"),
        ({"review": "llm:a", "llm": {"base_url": OLLAMA, "answer_tokens": 4000}}, "no room"),
        ({"review": "llm:a", "llm": {"bye": "dialogue"}}, "bye: unknown key"),
    ],
)
def test_a_wrong_setting_is_explained(arguments, reason, monkeypatch):
    for name in ("OPENAI_BASE_URL", "OPENAI_API_KEY"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(InputError, match=reason):
        Disentangler(**arguments)
