"""Records training examples from the same code that serves the model."""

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
from unbraid.scoring.default.rows import RowReader
from unbraid.scoring.default.scales import MAX_DISTANCE, as_matrix, names
from unbraid.scoring.default.traits import STEP, TRAITS
from unbraid.scoring.default.weights import Weights
from unbraid.training.chat import Chat, label_candidates

#: One model serves every look-ahead and wait, so it is trained under several of each.
_LOOKAHEADS, _WAITS = (2, 5, 5, 10, 10, 20), (120, 120, 900, math.inf)
_PROVISIONAL_SHARE = 0.25


class Example(NamedTuple):
    """One message's `traits`, and arrays with a row for each candidate, starting with itself."""

    traits: Array
    features: Array
    is_parent: Array
    in_thread: Array
    #: Whether it is labelled as a question that starts a thread.
    opens_question: bool = False


def pair_examples(chat: Chat, lexicon: Array) -> list[Example]:
    """Return the shortlister's examples, which hold the pair features of every candidate."""
    reader, examples = RowReader(lexicon, MAX_DISTANCE + 1), []
    clock = -math.inf
    for position, item in enumerate(chat):
        clock = max(clock, item.message.time.timestamp())
        reader.read(item.message, clock)
        if item.parents and item.message.kind != "system":
            rows = reader.rows.records
            distances, pairs, _ = describe_pairs(rows, len(rows) - 1)
            traits = rows["traits"][-1] * np.float32(STEP)
            examples += _example(chat, position, distances, traits, as_matrix(pairs))
    return examples


def graph_examples(chat: Chat, weights: Weights, random: Random) -> list[Example]:
    """Return the ranker's examples, from the graphs that easy-first decoding really produces.

    The true links would teach the ranker to trust a graph that it is never given in serving.
    """
    deadline, examples = Deadline(random.choice(_LOOKAHEADS), random.choice(_WAITS)), []
    for position, seen in record((item.message for item in chat), weights, deadline).items():
        features = seen.features(0 if random.random() < _PROVISIONAL_SHARE else -1)
        examples += _example(chat, position, seen.distances, seen.traits, features)
    return examples


class RankerInputs(NamedTuple):
    """The inputs that the ranker was given for one message."""

    distances: Array
    fixed: Array
    #: The graph features, for each time that the message was scored.
    graphs: list[Array]

    @property
    def traits(self) -> Array:
        return self.fixed[0, : len(names(TRAITS))]

    def features(self, scoring: int) -> Array:
        return np.concatenate([self.fixed, as_matrix(self.graphs[scoring])], axis=1)


def record(
    messages: Iterable[Message], weights: Weights, deadline: Deadline
) -> dict[int, RankerInputs]:
    """Decode the messages, and return the ranker's inputs for each spoken one, by position."""
    recorder = _Recorder(weights)
    link_all(messages, recorder, deadline)
    return recorder.seen


class _Recorder(DefaultModel):
    def __init__(self, weights: Weights) -> None:
        super().__init__(weights, "training")
        self.seen: dict[int, RankerInputs] = {}

    def _predict(self, window: Window[DefaultState], position: int) -> Prediction:
        prediction = super()._predict(window, position)
        if (listed := window.state.shortlists.get(position)) is not None:
            rows, at = window.state.rows.records, position - window.start
            if position not in self.seen:
                shortlister = self.weights.shortlister
                distances, _, fixed = describe_shortlist(
                    rows, at, shortlister, self._shortlist_from
                )
                self.seen[position] = RankerInputs(distances, fixed, [])
            seen, likeness = self.seen[position], listed["likeness"][0]
            seen.graphs.append(describe_graph(rows, window.links, at, seen.distances, likeness))
        return prediction


def _example(
    chat: Chat, position: int, distances: Array, traits: Array, features: Array
) -> list[Example]:
    """Return one example, or none if the message has no label or no candidate in its thread."""
    if chat[position].parents:
        is_parent, in_thread = label_candidates(chat, position, distances.tolist())
        if any(in_thread):
            features = features.astype(np.float16)  # which halves the memory that training takes
            masks, asks = np.array([is_parent, in_thread]), bool(chat[position].is_question)
            return [Example(traits.copy(), features, masks[0], masks[1], asks and is_parent[0])]
    return []
