"""Training examples, taken from the very code that serves the model."""

import math
from collections import deque
from collections.abc import Iterable
from random import Random
from typing import NamedTuple

import numpy as np

from unbraid.batch.evaluation import stream
from unbraid.batch.training.chat import Chat, grade
from unbraid.core.deadline import Deadline
from unbraid.core.message import Message
from unbraid.core.scorer import Verdict
from unbraid.core.tape import Records
from unbraid.core.window import Window
from unbraid.scoring.default.compiled import HORIZON, as_matrix, names
from unbraid.scoring.default.graph import describe_graph
from unbraid.scoring.default.model import DefaultModel, DefaultNotes
from unbraid.scoring.default.notes import Reader
from unbraid.scoring.default.pairs import describe_pairs
from unbraid.scoring.default.passes import describe_shortlist
from unbraid.scoring.default.traits import STEP, TRAITS
from unbraid.scoring.default.weights import Weights

#: One model serves every look-ahead and wait, so it trains under several.
_LOOKAHEADS, _WAITS = (2, 5, 5, 10, 10, 20), (120, 120, 900, math.inf)
_PROVISIONAL_SHARE = 0.25


class Example(NamedTuple):
    """One message. But for `traits`, its own, there is a row for each candidate, itself first."""

    traits: Records
    features: Records
    is_parent: Records
    in_thread: Records
    #: Whether it is labelled as a question that starts a thread.
    opens_question: bool = False


def pair_examples(chat: Chat, lexicon: Records) -> list[Example]:
    """For the shortlister: every candidate's pair features."""
    reader, examples = Reader(lexicon, HORIZON + 1), []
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

    distances: Records
    fixed: Records
    #: One for each time that it was scored.
    graphs: list[Records]

    @property
    def traits(self) -> Records:
        return self.fixed[0, : len(names(TRAITS))]

    def features(self, scoring: int) -> Records:
        return np.concatenate([self.fixed, as_matrix(self.graphs[scoring])], axis=1)


def record(messages: Iterable[Message], weights: Weights, deadline: Deadline) -> dict[int, Seen]:
    """By position, for each spoken message."""
    recorder = _Recorder(weights)
    deque(stream(messages, recorder, deadline), maxlen=0)
    return recorder.seen


class _Recorder(DefaultModel):
    def __init__(self, weights: Weights) -> None:
        super().__init__(weights, "training")
        self.seen: dict[int, Seen] = {}

    def _verdict(self, window: Window[DefaultNotes], position: int) -> Verdict:
        verdict = super()._verdict(window, position)
        if (few := window.notes.shortlists.get(position)) is not None:
            rows, at = window.notes.rows.records, position - window.start
            if position not in self.seen:
                shortlister = self.weights.shortlister
                distances, _, fixed = describe_shortlist(rows, at, shortlister, self._least)
                self.seen[position] = Seen(distances, fixed, [])
            seen, likeness = self.seen[position], few["likeness"][0]
            seen.graphs.append(describe_graph(rows, window.links, at, seen.distances, likeness))
        return verdict


def _labelled(
    chat: Chat, position: int, distances: Records, traits: Records, features: Records
) -> list[Example]:
    """Nothing, if the message has no label or no candidate is in its thread."""
    if chat[position].parents:
        is_parent, in_thread = grade(chat, position, distances.tolist())
        if any(in_thread):
            features = features.astype(np.float16)  # which halves the memory that training takes
            masks, asks = np.array([is_parent, in_thread]), bool(chat[position].is_question)
            return [Example(traits.copy(), features, masks[0], masks[1], asks and is_parent[0])]
    return []
