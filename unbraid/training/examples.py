"""Training examples, taken from the very code that serves the model."""

import math
from collections.abc import Iterable
from random import Random
from typing import NamedTuple

import numpy as np

from unbraid.core.buffer import Array
from unbraid.core.deadline import Deadline
from unbraid.core.message import Message
from unbraid.core.scorer import Prediction
from unbraid.core.window import Window
from unbraid.runtime.engine import link_all
from unbraid.scoring.default.graph import describe_graph
from unbraid.scoring.default.model import DefaultModel, DefaultState
from unbraid.scoring.default.pairs import describe_pairs
from unbraid.scoring.default.passes import describe_shortlist
from unbraid.scoring.default.rows import Reader
from unbraid.scoring.default.scales import MAX_DISTANCE, as_matrix, names
from unbraid.scoring.default.traits import STEP, TRAITS
from unbraid.scoring.default.weights import Weights
from unbraid.training.chat import Chat, grade

#: One model serves every look-ahead and wait, so it trains under several.
_LOOKAHEADS, _WAITS = (2, 5, 5, 10, 10, 20), (120, 120, 900, math.inf)
_PROVISIONAL_SHARE = 0.25


class Example(NamedTuple):
    """One message. But for `traits`, its own, there is a row for each candidate, itself first."""

    traits: Array
    features: Array
    is_parent: Array
    in_thread: Array
    #: Whether it is labelled as a question that starts a thread.
    opens_question: bool = False


def pair_examples(chat: Chat, lexicon: Array) -> list[Example]:
    """For the shortlister: every candidate's pair features."""
    reader, examples = Reader(lexicon, MAX_DISTANCE + 1), []
    clock = -math.inf
    for position, turn in enumerate(chat):
        clock = max(clock, turn.message.time.timestamp())
        reader.read(turn.message, clock)
        if turn.parents and turn.message.kind != "system":
            rows = reader.rows.records
            distances, pairs, _ = describe_pairs(rows, len(rows) - 1)
            traits = rows["traits"][-1] * np.float32(STEP)
            examples += _labelled(chat, position, distances, traits, as_matrix(pairs))
    return examples


def graph_examples(chat: Chat, weights: Weights, random: Random) -> list[Example]:
    """For the ranker: the shortlist, in the graphs that easy-first decoding really produces.

    Gold links would teach it to trust a graph that it will never be given.
    """
    deadline, examples = Deadline(random.choice(_LOOKAHEADS), random.choice(_WAITS)), []
    for position, seen in record((turn.message for turn in chat), weights, deadline).items():
        features = seen.features(0 if random.random() < _PROVISIONAL_SHARE else -1)
        examples += _labelled(chat, position, seen.distances, seen.traits, features)
    return examples


class Seen(NamedTuple):
    """What the ranker was shown of one message."""

    distances: Array
    fixed: Array
    #: One for each time that it was scored.
    graphs: list[Array]

    @property
    def traits(self) -> Array:
        return self.fixed[0, : len(names(TRAITS))]

    def features(self, scoring: int) -> Array:
        return np.concatenate([self.fixed, as_matrix(self.graphs[scoring])], axis=1)


def record(messages: Iterable[Message], weights: Weights, deadline: Deadline) -> dict[int, Seen]:
    """By position, for each spoken message."""
    recorder = _Recorder(weights)
    link_all(messages, recorder, deadline)
    return recorder.seen


class _Recorder(DefaultModel):
    def __init__(self, weights: Weights) -> None:
        super().__init__(weights, "training")
        self.seen: dict[int, Seen] = {}

    def _predict(self, window: Window[DefaultState], position: int) -> Prediction:
        prediction = super()._predict(window, position)
        if (few := window.state.shortlists.get(position)) is not None:
            rows, at = window.state.rows.records, position - window.start
            if position not in self.seen:
                shortlister = self.weights.shortlister
                distances, _, fixed = describe_shortlist(rows, at, shortlister, self._least)
                self.seen[position] = Seen(distances, fixed, [])
            seen, likeness = self.seen[position], few["likeness"][0]
            seen.graphs.append(describe_graph(rows, window.links, at, seen.distances, likeness))
        return prediction


def _labelled(
    chat: Chat, position: int, distances: Array, traits: Array, features: Array
) -> list[Example]:
    """Nothing, if the message has no label or no candidate is in its thread."""
    if chat[position].parents:
        is_parent, in_thread = grade(chat, position, distances.tolist())
        if any(in_thread):
            features = features.astype(np.float16)  # which halves the memory that training takes
            masks, asks = np.array([is_parent, in_thread]), bool(chat[position].is_question)
            return [Example(traits.copy(), features, masks[0], masks[1], asks and is_parent[0])]
    return []
