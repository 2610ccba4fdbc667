from random import Random

import pytest

from tests.chat import said
from tests.cli.command import unbraid
from unbraid.core.errors import InputError
from unbraid.formats.labels.annotations import read_labelled
from unbraid.formats.labels.labelled import from_threads
from unbraid.questions.logs import as_stored, cases_of
from unbraid.questions.model import THRESHOLD, judge, probabilities
from unbraid.questions.network import WEIGHTS, Network
from unbraid.runtime.engine import link_all
from unbraid.training.question_rules import with_guessed_questions

#: The cue words are arbitrary, so only a model that learnt from these labels can know them.
REPLIES = {"open": ["shelf"], "answered": ["oxide"], "solved": ["oxide", "bisque"]}


def write_log(folder, count, seed):
    random, lines, links, questions = Random(seed), [], [], []
    for _ in range(count):
        first, status = len(lines), random.choice(list(REPLIES))
        asker, other = random.sample(["ana", "bo", "cy", "di", "eve"], 2)
        lines += [(asker, "kiln"), *zip((other, asker), REPLIES[status], strict=False)]
        links += [f"{max(line - 1, first)} {line} -\n" for line in range(first, len(lines))]
        questions.append(f"{first} {status} {'-' if status == 'open' else first + 1}\n")
    chat = (
        f"[{at // 60:02}:{at % 60:02}] <{who}> {text}\n" for at, (who, text) in enumerate(lines)
    )
    folder.mkdir()
    for kind, content in (("raw", chat), ("annotation", links), ("questions", questions)):
        (folder / f"day.{kind}.txt").write_text("".join(content))
    return read_labelled(folder)[0]


def test_statuses_and_answers_are_read_where_they_are_given(tmp_path):
    write_log(tmp_path / "log", 3, seed=0)
    (tmp_path / "log" / "day.questions.txt").write_text("0 Solved 3\n2 open -\n4\n")
    [log] = read_labelled(tmp_path / "log")
    assert (log.questions, log.outcomes) == ({0, 2, 4}, {0: ("solved", 3), 2: ("open", None)})


def test_rules_guess_the_outcomes_of_a_log_that_has_only_links():
    threads = [
        [("ana", "hi all"), ("bo", "hello ana")],
        [("ana", "my kiln won't heat up"), ("bo", "no idea"), ("cy", "which kiln model is it?")],
        [("bo", "how do I wedge clay?"), ("cy", "push and fold"), ("bo", "thanks, I'll try")],
        [("cy", "hi"), ("cy", "why does glaze crawl?"), ("di", "dusty bisque"), ("cy", "thanks!")],
    ]
    lines = [(said(0, *line), key) for key, thread in enumerate(threads) for line in thread]
    log = from_threads("day", lines)
    expected = {2: ("open", None), 5: ("answered", 6), 9: ("solved", 10)}
    assert with_guessed_questions(log).outcomes == expected


def test_a_trained_model_finds_the_questions_of_another_log(torch, tmp_path, model):
    write_log(tmp_path / "train", 500, seed=0)
    unbraid(
        "train", tmp_path / "train", "--kind", "questions", "--out", tmp_path, "--set=epochs=30"
    )
    log, network = write_log(tmp_path / "dev", 30, seed=1), Network.load(tmp_path)
    chat = as_stored(link_all(log.messages, model, model.deadline))
    odds = probabilities(chat, range(len(chat)), network)
    assert {line for line, each in enumerate(odds) if each >= THRESHOLD} == log.questions
    verdicts = judge(cases_of(chat, log.outcomes), network)
    found = [(status, answer and answer.number) for status, answer, _ in verdicts]
    assert sum(a == b for a, b in zip(found, log.outcomes.values(), strict=True)) >= 24


def test_a_seed_gives_the_same_weights(torch, tmp_path):
    from unbraid.training.loop import Run
    from unbraid.training.questions import QuestionRecipe, train_questions

    log, weights = write_log(tmp_path / "train", 20, seed=0), []
    for seed in (1, 1, 2):
        train_questions([log], QuestionRecipe(epochs=1), Run(tmp_path, seed), print)
        weights.append((tmp_path / WEIGHTS).read_bytes())
    assert weights[0] == weights[1] != weights[2]
    with pytest.raises(InputError, match="needs logs that have statuses"):
        train_questions([], QuestionRecipe(), Run(tmp_path), print)
