"""Says which messages ask a question, and what became of each question."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple, get_args

import numpy as np

from unbraid.core.buffer import Array
from unbraid.core.message import StoredMessage
from unbraid.questions import features
from unbraid.questions.evidence import Case
from unbraid.questions.network import Network
from unbraid.questions.speech import same_person

Status = Literal["open", "answered", "solved"]
STATUSES: tuple[Status, ...] = get_args(Status)

#: Whether a message asks depends on so many spoken messages before it and after it, and no others.
BEFORE, AFTER = features.BEFORE, features.AFTER
#: A message asks a question if its probability is at least this.
THRESHOLD = 0.3
#: A question stays open if the probability of that is at least this.
_OPEN_FROM = 0.5
#: The network reads so many messages, or cases, at once. Larger batches are slower.
_WINDOWS, _CASES = 128, 8
_WITHDRAWN = re.compile(r"\b(?:never ?mind|nvm|(?:fixed|solved) it|figured it out)\b")
_DOUBT = re.compile(r"\?|n['\u2019]t\b|\b(?:but|not|still|if|you)\b")


class Verdict(NamedTuple):
    status: Status
    #: The best answer. It is None for an open question. For a solved one, it is the asker's own
    #: message if that is what settled the matter.
    answer: StoredMessage | None
    #: The first real answer from someone other than the asker, if there is one.
    first_answer: StoredMessage | None


@cache
def shipped() -> Network:
    return Network.load(Path(__file__).with_name("shipped"))


def probabilities(
    chat: Sequence[StoredMessage], wanted: range, network: Network | None = None
) -> list[float]:
    """Return the probability that each `wanted` one of a channel's spoken messages asks."""
    network, found = network or shipped(), []
    for start in range(0, len(wanted), _WINDOWS):
        inputs = features.of_windows(chat, wanted[start : start + _WINDOWS], network.vocabulary)
        # Rounding removes the last digits, which vary with the size of the batch.
        found += (0.5 + np.tanh(network.asks(inputs)[:, 0] / 2) / 2).round(4).tolist()
    return found


def judge(cases: Sequence[Case], network: Network | None = None) -> list[Verdict]:
    """Return each question's status and answer."""
    network, verdicts = network or shipped(), list[Verdict]()
    for start in range(0, len(cases), _CASES):
        some = cases[start : start + _CASES]
        verdicts += map(
            _verdict, some, *network.judges(features.of_cases(some, network.vocabulary))
        )
    return verdicts


def _verdict(case: Case, scores: Array, best: Array, real: Array) -> Verdict:
    question, evidence, _ = case
    everyone = range(len(evidence))
    others = [at for at in everyone if not same_person(evidence[at].message, question.message)]
    odds = np.exp(scores - scores.max())
    is_open, answered, solved = odds / odds.sum()
    own = [each for at, each in enumerate(evidence) if at not in others]
    is_withdrawn = _is_withdrawn(question, own)
    is_solved = is_withdrawn or (bool(own) and solved > answered)
    if is_open >= _OPEN_FROM or not (others or is_solved):
        return Verdict("solved" if is_withdrawn else "open", None, None)
    status: Status = "solved" if is_solved else "answered"
    candidates = everyone if is_solved else others
    answer = max(candidates, key=best.round(6).__getitem__)
    first = next((at for at in others if at == answer or (at < answer and real[at] > 0)), None)
    return Verdict(status, evidence[answer], None if first is None else evidence[first])


def _is_withdrawn(question: StoredMessage, own: list[StoredMessage]) -> bool:
    """Whether the asker's last word on the matter is like "never mind", which few labels show."""
    on_matter = [each for each in own if each.link.thread == question.link.thread] or own[:1]
    text = on_matter[-1].message.text[:200].lower() if on_matter else ""
    return bool(_WITHDRAWN.search(text)) and not _DOUBT.search(text)
