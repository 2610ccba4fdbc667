"""Guesses questions and their outcomes by rule, in logs that have only labelled links."""

import dataclasses
import re
from collections import defaultdict

from unbraid.core.message import Message
from unbraid.evaluation.metrics import threads_of
from unbraid.formats.labels.labelled import LabelledLog, Outcome
from unbraid.questions import phrases
from unbraid.questions.speech import is_spoken, same_person

#: A reply like this gives no answer.
NO_ANSWER = re.compile(
    r"(?i)\b(?:no (?:idea|clue)|dunno|idk|not sure|do(?:n'?t| not) know|me (?:too|neither)"
    r"|same (?:here|problem|issue|thing|error)|sorry|just ask|hi|hello|hey)\b|^\+1"
)
#: A message like this says that a problem remains.
FAILURE = re.compile(r"(?i)(?:n'?t|not) (?:work|help)|\bstill\b|\bno luck|\btried\b|\bnope\b")
_SETTLED = re.compile(
    r"(?i)\b(?:thanks?|thanx|thx|ty|cheers|work(?:s|ed)|fixed|solved|perfect|(?:did|got|found) it"
    r"|never ?mind|nvm)\b"
)
_DOUBT = re.compile(r"(?i)\?|n'?t\b|'ll\b|\b(?:but|not|still|if|try|will|anyways?|hope|only)\b")


def gold_threads(log: LabelledLog) -> list[list[Message]]:
    """Return the spoken messages of each thread that starts in the labelled part of the log."""
    threads, starts = defaultdict(list), {child for parent, child in log.links if parent == child}
    for line, first in sorted(threads_of(log.links).items()):
        if first in starts and is_spoken(log.messages[line]):
            threads[first].append(log.messages[line])
    return list(threads.values())


def with_guessed_questions(log: LabelledLog) -> LabelledLog:
    outcomes = {}
    for thread in gold_threads(log):
        if question := _question(thread):
            outcomes[int(question.id)] = _outcome(question, thread[thread.index(question) + 1 :])
    return dataclasses.replace(log, questions=frozenset(outcomes), outcomes=outcomes)


def _question(thread: list[Message]) -> Message | None:
    """In a help channel, the first line of a thread's opening that states a topic is a question."""
    opening = (each for each in thread[:3] if same_person(each, thread[0]))
    is_ignored = all(same_person(each, thread[0]) for each in thread)
    states_matter = phrases.asks_for_help if is_ignored else phrases.states_topic
    return next((each for each in opening if states_matter(each.text)), None)


def _outcome(question: Message, later: list[Message]) -> Outcome:
    own = [each for each in later if same_person(each, question)]
    answers = [int(each.id) for each in later if each not in own and may_answer(each.text)]
    settled = [int(each.id) for each in own[-2:] if may_settle(each.text)]
    if not answers:
        return Outcome("open", None)
    return Outcome("solved" if settled and settled[-1] > answers[0] else "answered", answers[0])


def may_answer(text: str) -> bool:
    return not ("?" in text or phrases.is_small_talk(text) or NO_ANSWER.search(text))


def may_settle(text: str) -> bool:
    return bool(_SETTLED.search(text)) and not _DOUBT.search(text)
