"""Scores the question model, and a rule of word lists, on logs with labelled questions.

python benchmarks/questions.py everyday/dev
"""

import argparse
import re
from collections import Counter, defaultdict
from itertools import chain
from pathlib import Path

from unbraid.formats.labels.annotations import read_labelled
from unbraid.formats.labels.labelled import Outcome
from unbraid.questions import model, phrases
from unbraid.questions.logs import as_stored, cases_of
from unbraid.questions.network import Network
from unbraid.questions.speech import is_spoken, same_person
from unbraid.runtime.engine import link_all
from unbraid.scoring.models import load_model

SOLVED = re.compile(
    r"\W*(?:(?:oh|ah|ok)\W+)?(?:never ?mind|nvm|nm|(?:i(?:'ve)? )?(?:got|fixed|found|solved) it"
    r"|(?:i )?figured it out|solved)\W*(?:(?:now|thanks|thx|sorry)\W*)*",
    re.IGNORECASE,
)


def by_model(changes, network=None):
    """Return the outcome of each question that the model finds, by line."""
    chat = as_stored(changes)
    spoken = [each for each in chat if is_spoken(each.message)]
    odds = model.probabilities(spoken, range(len(spoken)), network)
    lines = [each.number for each, p in zip(spoken, odds, strict=True) if p >= model.THRESHOLD]
    verdicts = model.judge(cases_of(chat, lines), network)
    outcomes = (Outcome(status, answer and answer.number) for status, answer, _ in verdicts)
    return dict(zip(lines, outcomes, strict=True))


def on_arrival(changes, network=None):
    """The model sees each message with the links of that moment, and with nothing after it."""
    recent, found = {}, {}
    for link in changes:
        [new] = as_stored([link])
        is_new = new.number not in recent
        if is_spoken(link.message):
            recent[new.number] = new
            if is_new:
                window = list(recent.values())[-model.BEFORE - 1 :]
                [odds] = model.probabilities(window, range(len(window))[-1:], network)
                if odds >= model.THRESHOLD:
                    found[new.number] = Outcome("open", None)
    return found


def by_rule(changes, network=None):
    """A question is a thread's opening that has words of asking. Any reply answers it."""
    threads, found = defaultdict(list), {}
    for each in as_stored(changes):
        if is_spoken(each.message):
            threads[each.link.thread].append(each)
    for thread in threads.values():
        first = thread[0]
        own = [each for each in thread if same_person(each.message, first.message)]
        opening = [each for each in thread[:3] if each in own]
        if first.link.parent or not any(phrases.asks_for_help(m.message.text) for m in opening):
            continue
        on_topic = (each for each in opening if phrases.states_topic(each.message.text))
        reply = next((each.number for each in thread if each not in own), None)
        status = "open" if reply is None else "answered"
        is_solved = SOLVED.fullmatch(own[-1].message.text[:100])
        found[next(chain(on_topic, opening)).number] = Outcome(
            "solved" if is_solved else status, reply
        )
    return found


def score(logs, linked, method, network=None):
    """Return percentages. `linked` holds the assignments that were made for each log."""
    count = Counter()
    for log, changes in zip(logs, linked, strict=True):
        labelled, gold = {child for _, child in log.links}, log.outcomes
        found = {line: each for line, each in method(changes, network).items() if line in labelled}
        buried = {each.number for each in as_stored(changes) if each.link.parent} & gold.keys()
        count.update(gold=len(gold), found=len(found), buried=len(buried))
        count["either open"] += sum(o.status == "open" for o in (*gold.values(), *found.values()))
        for line in found.keys() & gold.keys():
            ours, theirs = found[line], gold[line]
            count["both"] += 1
            count["both buried"] += line in buried
            count["both open"] += ours.status == theirs.status == "open"
            count["status"] += ours.status == theirs.status
            count["has answer"] += theirs.answer is not None
            count["answer"] += theirs.answer is not None and ours.answer == theirs.answer
    shares = {
        "precision": (count["both"], count["found"]),
        "recall": (count["both"], count["gold"]),
        "question F1": (2 * count["both"], count["found"] + count["gold"]),
        "buried recall": (count["both buried"], count["buried"]),
        "open F1": (2 * count["both open"], count["either open"]),
        "status": (count["status"], count["both"]),
        "answer": (count["answer"], count["has answer"]),
    }
    return {name: round(100 * part / max(whole, 1), 1) for name, (part, whole) in shares.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="default", help="the threading model")
    parser.add_argument("--weights", type=Path, help="a question model's folder")
    arguments = parser.parse_args()
    logs, scorer = read_labelled(arguments.folder), load_model(arguments.model)
    linked = [link_all(log.messages, scorer, scorer.deadline) for log in logs]
    network = arguments.weights and Network.load(arguments.weights)
    for method, columns in ((by_rule, None), (by_model, None), (on_arrival, 4)):
        figures = list(score(logs, linked, method, network).items())[:columns]
        print(f"{method.__name__:<11}", ", ".join(f"{name} {value}" for name, value in figures))


if __name__ == "__main__":
    main()
