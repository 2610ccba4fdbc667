"""Selects and describes the messages that the local reviewer reads, in training and in serving."""

import math
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from unbraid.core.buffer import Array
from unbraid.core.scorer import Prediction
from unbraid.core.window import Node, Window
from unbraid.scoring.bert.pairs import NICKS_BACK, nicks_in, without_nicks

#: How many spoken messages are read before and after the reviewed one, besides its candidates.
BEFORE, AFTER = 12, 8
REACH = NICKS_BACK
FEATURES = (
    *("is_itself", "is_later", "nearness", "seconds_away", "seconds_before", "same_speaker"),
    *("starts_thread", "follows", "parent_share", "thread_share", "is_candidate", "length"),
)


class Excerpt(NamedTuple):
    """Each field has an entry for each message. The candidates come first, in their order."""

    texts: list[str]
    features: Array


def excerpt_around(window: Window[Any], position: int, prediction: Prediction) -> Excerpt:
    def spoken(positions: range) -> list[int]:
        return [each for each in positions if window[each].message.kind != "system"]

    candidates = [position - distance for distance in prediction.distances]
    before = spoken(range(max(position - REACH, window.start), position))
    after = spoken(range(position + 1, window.end))[:AFTER]
    positions = list(dict.fromkeys([*candidates, position, *before[-BEFORE:], *after]))

    # The shares assume that the message has a parent, so they do not reveal whether it has one.
    shares = dict(zip(candidates, prediction.probabilities, strict=True)) | {position: 0.0}
    total = max(sum(shares.values()), 1e-9)
    by_thread: dict[str, float] = defaultdict(float)
    for candidate, share in shares.items():
        by_thread[window.thread_at(candidate)] += share / total
    followers = {position}
    for later in after:
        if later - window[later].distance in followers:
            followers.add(later)

    def describe(at: int) -> list[float]:
        node, reviewed, follows = window[at], window[position], at in followers
        values = {
            "is_itself": at == position,
            "is_later": at > position,
            "nearness": 1 / math.sqrt(max(abs(at - position), 1)),
            "seconds_away": _seconds(node, reviewed),
            "seconds_before": _seconds(node, window[max(at - 1, window.start)]),
            "same_speaker": node.message.speaker == reviewed.message.speaker,
            "starts_thread": node.parent is None and at != position,
            "follows": follows,
            "parent_share": shares.get(at, 0) / total,
            "thread_share": 0 if follows else by_thread[node.thread],
            "is_candidate": at in shares,
            "length": math.log1p(len(node.message.text)) / 5,
        }
        return [values[name] for name in FEATURES]

    nicks = nicks_in(window[each].message for each in (*before, *positions))
    return Excerpt(
        [without_nicks(window[each].message, nicks) for each in positions],
        np.array([describe(each) for each in positions], np.float32),
    )


def _seconds(one: Node, other: Node) -> float:
    """Return the time between two messages, scaled so that a minute is about 0.5 and a day 1.4."""
    return math.log1p(min(abs(one.clock - other.clock), 1e7)) / 8
