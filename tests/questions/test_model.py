from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import questions as benchmark
from tests.chat import random_chat, said
from unbraid.formats.labels.annotations import read_labelled
from unbraid.questions.logs import as_stored, cases_of
from unbraid.questions.model import AFTER, BEFORE, THRESHOLD, judge, probabilities
from unbraid.questions.speech import is_spoken
from unbraid.runtime.engine import link_all

QUESTION = "ana", "How do I stop my glaze from cracking when the kiln cools down?"
ANSWER = "you need to cool the kiln more slowly, or add some silica to the glaze"
TALK = [
    ("cy", "I watched the match last night"),
    ("di", "what a game that was"),
    ("cy", "the second half was great"),
    ("di", "yeah, I loved it"),
]


@pytest.fixture
def linked(model):
    """Threads lines of (speaker, text), which come 40 seconds apart unless they give a pause."""

    def link(*lines):
        messages, seconds = [], 0
        for number, (speaker, text, *pause) in enumerate(lines):
            seconds += sum(pause) or 40
            messages.append(said(number, speaker, text, seconds))
        return as_stored(link_all(messages, model, model.deadline))

    return link


def asking(chat):
    odds = probabilities(chat, range(len(chat)))
    return [each.number for each, p in zip(chat, odds, strict=True) if p >= THRESHOLD]


def outcome(chat):
    [(status, *answers)] = judge(cases_of(chat, [0]))
    return status, *(each and each.number for each in answers)


@pytest.mark.parametrize(
    "text",
    [
        QUESTION[1],
        "my kiln shows an error when I start it and I can't figure out why, any help appreciated",
        "Alguém sabe como posso instalar o programa no meu computador?",
        "Кто-нибудь знает, как установить эту программу?",
    ],
)
def test_a_question_is_found_as_soon_as_it_arrives(linked, text):
    assert asking(linked(*TALK, ("ana", text, 900))) == [4]


def test_small_talk_is_no_question(linked):
    assert not asking(linked(("ana", "hi all, how are you?"), ("bo", "fine, and you?"), *TALK))


def test_only_the_message_that_states_a_matter_is_flagged(linked):
    lines = ("ana", "hello"), QUESTION, ("bo", "ana: which clay is it?"), ("ana", "stoneware, why?")
    assert asking(linked(*lines)) == [1]


@pytest.mark.parametrize("reply", ["me too", "+1", "no idea, sorry", "which glaze are you using?"])
def test_a_reply_that_does_not_answer_leaves_a_question_open(linked, reply):
    assert outcome(linked(QUESTION, ("bo", reply))) == ("open", None, None)


def test_a_question_is_open_then_answered_then_solved(linked):
    lines = QUESTION, ("cy", "me too"), ("bo", ANSWER), ("ana", "thanks, that worked!")
    assert outcome(linked(*lines[:1])) == ("open", None, None)
    assert outcome(linked(*lines[:3])) == ("answered", 2, 2)
    assert outcome(linked(*lines)) == ("solved", 2, 2)


def test_the_asker_can_solve_a_question_alone(linked):
    status, _, first_answer = outcome(linked(QUESTION, ("ana", "never mind, fixed it", 300)))
    assert (status, first_answer) == ("solved", None)


@pytest.mark.parametrize(
    ("text", "answers"),
    [
        (f"ana: {ANSWER}", True),
        (f"@ana {ANSWER}", True),
        (f"about the cracks, ana, {ANSWER}", True),
        ("hi ana", False),
        ("ana: are you coming to lunch tomorrow?", False),
    ],
)
def test_an_answer_that_names_the_asker_counts_hours_later(linked, text, answers):
    chat = linked(QUESTION, (*TALK[0], 3600), *TALK[1:], *TALK * 70, ("bo", text, 7200))
    last = chat[-1].number
    assert chat[-1].link.thread != chat[0].link.thread
    assert outcome(chat) == (("answered", last, last) if answers else ("open", None, None))


@pytest.mark.parametrize("text", [" ", "?" * 100_000, "@", "```", "如何安装?"], ids=range(5))
def test_any_text_gets_a_result(linked, text):
    chat = linked(("", text), ("[]", text))
    assert all(0 <= each <= 1 for each in probabilities(chat, range(2)))
    assert outcome(chat) in {("open", None, None), ("answered", 1, 1)}


@pytest.fixture(scope="module")
def busy(model):
    chat = as_stored(link_all(random_chat(400), model, model.deadline))
    return [each for each in chat if is_spoken(each.message)]


@given(st.integers(0, 150), st.integers(1, 200))
def test_a_probability_depends_only_on_its_window(busy, start, length):
    chat = busy[start : start + length]
    together = probabilities(chat, range(len(chat)))
    for at in {0, length // 2, len(chat) - 1}:
        first = max(at - BEFORE, 0)
        window = [each._replace(number=0) for each in chat[first : at + AFTER + 1]]
        assert probabilities(window, range(at - first, at - first + 1)) == [together[at]]


def test_a_verdict_depends_only_on_its_case(busy):
    cases = cases_of(busy, [each.number for each in Random(0).sample(busy, 100)])
    verdicts = judge(cases)
    assert verdicts == [judge([case])[0] for case in cases]
    assert len({each.status for each in verdicts}) > 1


def test_the_model_keeps_its_accuracy_on_everyday_chat(corpus, model):
    if not (folder := corpus.parent / "everyday" / "dev").is_dir():
        pytest.skip("no everyday corpus: run `unbraid corpus download --corpus everyday`")
    logs = read_labelled(folder)
    changes = [link_all(log.messages, model, model.deadline) for log in logs]
    figures = benchmark.score(logs, changes, benchmark.by_model)
    floors = {"question F1": 70, "open F1": 57, "status": 76, "answer": 50}
    assert not {name: figures[name] for name in floors if figures[name] < floors[name]}
