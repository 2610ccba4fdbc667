"""What the reviewer is shown of one message. Training and serving both go through here."""

import re
from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from unbraid.core.message import Message
from unbraid.core.scorer import Prediction
from unbraid.core.window import Window

CANDIDATES = 4
#: A candidate as unlikely as this is not worth its tokens.
_HOPELESS = 0.02
#: A word is taken for a nick if it is the speaker of one of so many messages.
NICKS_BACK = 50
_MAX_CHARACTERS = 1000
_WORD = re.compile(r"@?([\w\[\]\\`^{}|-]+)[:,]?\s*")


class Role(IntEnum):
    """What a candidate is to the message."""

    NEW_THREAD = 0
    OWN = 1
    OTHERS = 2


class Case(NamedTuple):
    #: Which of the prediction's candidates are reviewed, likeliest first.
    slots: list[int]
    pairs: list[tuple[str, str]]
    roles: list[Role]


def make_case(window: Window[Any], position: int, prediction: Prediction) -> Case:
    odds = prediction.probabilities
    ranked = sorted(range(len(odds)), key=lambda slot: -odds[slot])[:CANDIDATES]
    slots = ranked[:2] + [slot for slot in ranked[2:] if odds[slot] >= _HOPELESS]
    recent = range(max(position - NICKS_BACK, window.start), position)
    message = window[position].message
    parents = [window[position - prediction.distances[slot]].message for slot in slots]
    nicks = nicks_in([message, *parents, *(window[earlier].message for earlier in recent)])
    text = without_nicks(message, nicks)
    pairs = [("" if each is message else without_nicks(each, nicks), text) for each in parents]
    return Case(slots, pairs, [_role(parent, message) for parent in parents])


def revise(
    prediction: Prediction, slots: list[int], scores: Sequence[float], name: str
) -> Prediction:
    """Share out anew the probability that the reviewed candidates had between them."""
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
    """The default model has read them already, and to this one they would look like a topic."""
    return _WORD.sub(
        lambda word: "" if word[1].lower() in nicks else word[0], message.text[:_MAX_CHARACTERS]
    ).strip()
