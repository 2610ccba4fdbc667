"""Says which messages ask a question, and what became of each question."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from unbraid.core.message import StoredMessage
from unbraid.questions import phrases
from unbraid.questions.evidence import Case
from unbraid.questions.speech import same_person

Status = Literal["open", "answered", "solved"]

#: Whether a message asks depends on so many spoken messages before it and after it, and no others.
BEFORE, AFTER = 30, 6
#: A message asks a question if its probability is at least this.
THRESHOLD = 0.5


class Verdict(NamedTuple):
    status: Status
    #: The best answer. It is None for an open question, and may be for a solved one.
    answer: StoredMessage | None
    #: The first real answer from someone other than the asker, if there is one.
    first_answer: StoredMessage | None


def probabilities(chat: Sequence[StoredMessage], wanted: range) -> list[float]:
    """Return the probability that each `wanted` one of a channel's spoken messages asks."""
    return [
        float(chat[at].link.parent is None and phrases.asks_for_help(chat[at].message.text))
        for at in wanted
    ]


def judge(cases: Sequence[Case]) -> list[Verdict]:
    verdicts = []
    for question, evidence, _ in cases:
        others = (each for each in evidence if not same_person(each.message, question.message))
        reply = next((each for each in others if each.link.thread == question.link.thread), None)
        verdicts.append(Verdict("answered" if reply else "open", reply, reply))
    return verdicts
