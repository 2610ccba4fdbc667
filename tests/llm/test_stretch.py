"""One call for a whole stretch of messages."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.chat import random_chat, said
from tests.engine import Stepper
from tests.llm.asking import scorer, thread
from tests.llm.test_method import _chat, numbered
from tests.servers.llm import completion
from unbraid.scoring.llm.excerpt import Earlier, Excerpt
from unbraid.scoring.llm.prompt import InvalidAnswerError
from unbraid.scoring.llm.stretch import StretchPrompt
from unbraid.scoring.models import llm_of, load_model
from unbraid.storage.temporary import TemporaryStore


def two_back(request):
    return completion(json.dumps({n: n - 2 if n > 2 else None for n in request.to_decide}))


def asked_about(request):
    texts = {line[0]: line[3] for line in request.section("Messages")}
    return [texts[number] for number in request.to_decide]


def test_one_call_decides_a_stretch_with_later_messages_in_view(llm):
    llm.script = two_back
    decided = thread(numbered(45), by="stretch", stretch=20, back=5)
    assert [each.parent for each in decided] == [None, None, *map(str, range(43))]
    assert [each.thread for each in decided] == [str(n % 2) for n in range(45)]
    assert {each.decided_by for each in decided} == {"llm:test"}
    stretches = range(20), range(20, 40), range(40, 45)
    assert [*map(asked_about, llm.requests)] == [[f"line {n}" for n in each] for each in stretches]
    assert [len(each.section("Messages")) for each in llm.requests] == [31, 30, 10]


def test_a_review_asks_only_about_the_uncertain_links_of_a_stretch(llm):
    chat, llm.script = list(random_chat(100, replies=False)), two_back
    decided = thread(chat, scorer("default", "llm:test", by="stretch"))
    reviewed = [each.message.text for each in decided if each.decided_by == "review:llm:test"]
    assert reviewed == [text for request in llm.requests for text in asked_about(request)]
    assert 3 * len(llm.requests) < len(reviewed) < len(chat)


def test_a_channel_rebuilt_in_the_middle_of_a_stretch_asks_and_decides_the_same(llm):
    def run(restarts):
        cascade, kept, changes = scorer(by="stretch", stretch=7), TemporaryStore(), []
        for number, message in enumerate(random_chat(60)):
            if number == 0 or restarts:
                engine = Stepper(cascade, cascade.deadline, kept)
            changes.append(engine.receive(message))
            engine.save()
        return changes, llm_of(cascade).client.usage.calls

    llm.script = two_back
    assert run(restarts=True) == run(restarts=False)


def test_with_no_valid_answer_the_whole_stretch_falls_back(llm):
    llm.script = lambda _: completion('{"1": null}')
    decided = thread(numbered(5), by="stretch")
    assert "it left out 2" in llm.requests[-1].chat
    assert {each.decided_by for each in decided} == {"fallback"}
    assert [each.thread for each in decided] == [
        e.thread for e in thread(numbered(5), load_model())
    ]


def test_a_second_run_takes_its_stretches_from_the_cache(llm, tmp_path):
    llm.script, settings = two_back, {"by": "stretch", "cache": str(tmp_path / "llm.db")}
    assert thread(numbered(30), **settings) == thread(numbered(30), **settings)
    assert len(llm.requests) == 2


def test_the_budget_counts_the_whole_of_a_stretchs_answer(llm):
    chat, llm.script = numbered(60), two_back
    prompt = StretchPrompt(Excerpt([], chat[0], chat[1:], range(60)))
    enough = prompt.tokens + prompt.answer_tokens
    for budget, decider in (enough - 1, "fallback"), (enough, "llm:test"):
        decided = thread(chat, by="stretch", stretch=60, budget=budget)
        assert {each.decided_by for each in decided} == {decider}
    assert len(llm.requests) == 1


def test_each_digit_is_estimated_as_a_token():
    short, long = (StretchPrompt(Excerpt([], said(0, "ann", "7" * n), [])) for n in (1, 101))
    assert long.tokens - short.tokens == 100


def test_an_excerpt_that_shrinks_keeps_every_message_that_is_asked_about():
    excerpt = Excerpt(
        [Earlier(said(n), "0", 9 - n) for n in range(9)], said(9), numbered(12), [0, 4]
    )
    while smaller := excerpt.smaller():
        excerpt = smaller
    assert (len(excerpt.earlier), len(excerpt.later)) == (1, 4)


@given(_chat, _chat)
def test_chat_stays_inside_its_json_string(speaker, text):
    message = said(0, speaker, text)
    _, line, *rest = StretchPrompt(Excerpt([], message, [])).chat.split("\n")
    assert json.loads(line)[3] == text.replace("\ud800", "?")
    assert rest == ["", "# To decide", "[1]"]
    assert not any(token in line for token in ("<|", "[INST]", "</s>"))


@given(st.dictionaries(st.sampled_from("234x"), st.sampled_from([None, 0, 1, 2, "2", 3, 9, [1]])))
def test_an_answer_names_an_earlier_message_for_each_or_is_invalid(parents):
    prompt = StretchPrompt(Excerpt([Earlier(said(0), "0", 1)], said(1), [said(2)], [0, 1]))
    allowed = {"2": (None, 1, 2, "2"), "3": (None, 1, 2, "2", 3)}
    if any(parents.get(key, "missing") not in values for key, values in allowed.items()):
        with pytest.raises(InvalidAnswerError):
            prompt.parse(json.dumps(parents))
    else:
        expected = [int(key) - int(parents[key] or key) for key in allowed]
        assert prompt.parse(json.dumps({key: parents[key] for key in allowed})) == expected
