"""Builds the pairs of texts that the BERT reviewer reads, in training and in serving."""

import re
from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from unbraid.core.message import Message
from unbraid.core.scorer import Prediction
from unbraid.core.window import Window

CANDIDATES = 4
#: After the best two, a candidate with a lower probability is not worth encoding.
_MIN_PROBABILITY = 0.02
#: A word counts as a nick if it names the speaker of one of this many earlier messages.
NICKS_BACK = 50
_MAX_CHARACTERS = 1000
_WORD = re.compile(r"@?([\w\[\]\\`^{}|-]+)[:,]?\s*")


class Role(IntEnum):
    """A candidate is the message itself, one of the speaker's own messages, or someone else's."""

    NEW_THREAD = 0
    OWN = 1
    OTHERS = 2


class ReviewPairs(NamedTuple):
    #: The indices of the prediction's candidates that are reviewed, likeliest first.
    slots: list[int]
    pairs: list[tuple[str, str]]
    roles: list[Role]


def pairs_to_review(window: Window[Any], position: int, prediction: Prediction) -> ReviewPairs:
    odds = prediction.probabilities
    ranked = sorted(range(len(odds)), key=lambda slot: -odds[slot])[:CANDIDATES]
    slots = ranked[:2] + [slot for slot in ranked[2:] if odds[slot] >= _MIN_PROBABILITY]
    recent = range(max(position - NICKS_BACK, window.start), position)
    message = window[position].message
    parents = [window[position - prediction.distances[slot]].message for slot in slots]
    nicks = nicks_in([message, *parents, *(window[earlier].message for earlier in recent)])
    text = without_nicks(message, nicks)
    pairs = [("" if each is message else without_nicks(each, nicks), text) for each in parents]
    return ReviewPairs(slots, pairs, [_role(parent, message) for parent in parents])


def revise(
    prediction: Prediction, slots: list[int], scores: Sequence[float], name: str
) -> Prediction:
    """Redistribute the reviewed candidates' total probability according to their scores."""
    odds = np.array(prediction.probabilities)
    shifted = odds[slots] * np.exp(np.subtract(scores, max(scores)))
    odds[slots] = shifted / shifted.sum() * odds[slots].sum()
    return Prediction(prediction.distances, odds.tolist(), name)


def _role(parent: Message, message: Message) -> Role:
    if parent is message:
        return Role.NEW_THREAD
    return Role.OWN if parent.speaker == message.speaker else Role.OTHERS


def nicks_in(messages: Iterable[Message]) -> set[str]:
    return {each.speaker.lower() for each in messages}


def without_nicks(message: Message, nicks: set[str]) -> str:
    """Remove nicks, which the default model has used, and which an encoder takes for a topic."""
    return _WORD.sub(
        lambda word: "" if word[1].lower() in nicks else word[0], message.text[:_MAX_CHARACTERS]
    ).strip()
