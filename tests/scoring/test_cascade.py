import pytest

from tests.chat import random_chat, said
from tests.scoring.reviewers import SecondChoiceReviewer
from unbraid import InputError
from unbraid.core.errors import BusyError, NoAnswerError
from unbraid.runtime.engine import link_all
from unbraid.scoring.cascade import Cascade
from unbraid.scoring.models import load_model

MESSAGES = list(random_chat(200, replies=False))


def finals(scorer, messages=MESSAGES):
    return [each for each in link_all(messages, scorer, scorer.deadline) if each.final]


def test_each_low_confidence_link_is_reviewed_once_and_no_other(model):
    decided = finals(Cascade(model, model, reviewer := SecondChoiceReviewer()))
    reviewed = [each.message.id for each in decided if each.decided_by == "contrary"]
    assert sorted(reviewer.asked) == sorted(reviewed)
    assert 20 < len(reviewed) < 180
    assert all(each.confidence >= 0.7 for each in decided if each.decided_by == "default")
    assert finals(Cascade(model, model, SecondChoiceReviewer(), review_below=0)) == finals(model)


def test_when_the_reviewer_has_no_answer_the_models_link_stands_and_says_so(model):
    decided = finals(Cascade(model, model, SecondChoiceReviewer(failures=[NoAnswerError()] * 200)))
    for each, unreviewed in zip(decided, finals(model), strict=True):
        assert each.parent == unreviewed.parent
        assert (each.decided_by == "fallback") == (unreviewed.confidence < 0.7)


def test_replay_waits_for_a_queue_that_is_full(model):
    busy = SecondChoiceReviewer(failures=[BusyError(), None] * 200)
    assert finals(Cascade(model, model, busy)) == finals(
        Cascade(model, model, SecondChoiceReviewer())
    )


@pytest.mark.parametrize(
    ("name", "parents"),
    [("previous", "0 2 3"), ("gap", "0 2 None"), ("gap:1.5", "0 None None"), ("gap:31", "0 2 3")],
)
def test_a_baseline_links_to_the_last_spoken_message(name, parents):
    times = [0, 10, 20, 110, 110 + 1800]
    chat = [said(n, seconds=s, kind="system" if n == 1 else "message") for n, s in enumerate(times)]
    found = [str(each.parent) for each in finals(load_model(name), chat)]
    assert found == ["None", "None", *parents.split()]


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (("bert",), "for --review"),
        (("dihrl",), "--kind dihrl"),
        (("gap:soon",), "unknown model"),
        (("default", "gpt"), "unknown reviewer"),
        (("default", None, 0.5), "needs a reviewer"),
        (("default", "bert", 50), "from 0 to 1"),
    ],
)
def test_a_wrong_name_is_explained(arguments, reason):
    with pytest.raises(InputError, match=reason):
        load_model(*arguments)
