"""Training examples, taken from the very code that serves the model."""

import math
from collections import deque
from collections.abc import Iterator
from random import Random
from typing import NamedTuple

import numpy as np

from unbraid.batch.evaluation import stream
from unbraid.batch.training.chat import Chat, grade
from unbraid.core.deadline import Deadline
from unbraid.core.tape import Records
from unbraid.core.window import Window
from unbraid.scoring.default.compiled import HORIZON
from unbraid.scoring.default.model import DefaultModel, DefaultNotes
from unbraid.scoring.default.network import as_matrix
from unbraid.scoring.default.notes import Reader
from unbraid.scoring.default.pairs import describe_pairs
from unbraid.scoring.default.shortlist import Shortlist
from unbraid.scoring.default.weights import Weights

#: One model serves every look-ahead, so it trains under several.
_LOOKAHEADS = (2, 5, 5, 10, 10, 20)
_PROVISIONAL_SHARE = 0.25


class Example(NamedTuple):
    """One message. Each array has a row for each candidate, and the first is the message itself."""

    #: The candidate's traits, then the pair's features, then any of the graph's.
    features: Records
    is_parent: Records
    in_thread: Records


def pair_examples(chat: Chat, idf: Records) -> Iterator[Example]:
    """For the shortlister: every candidate, and no graph."""
    reader = Reader(idf, HORIZON + 1)
    clock = -math.inf
    for position, turn in enumerate(chat):
        clock = max(clock, turn.message.time.timestamp())
        reader.read(turn.message, clock)
        if turn.parents and turn.message.kind != "system":
            rows = reader.rows.records
            distances, pairs, _ = describe_pairs(rows, len(rows) - 1, idf)
            traits = as_matrix(reader.traits.records)[-1 - distances]
            yield from _labelled(chat, position, distances, [traits, as_matrix(pairs)])


def graph_examples(chat: Chat, weights: Weights, ranks: bool, random: Random) -> Iterator[Example]:
    """For the ranker: the shortlist, in the graphs that easy-first decoding really produces.

    Gold links would teach it to trust a graph that it will never be given. Until the ranker is
    fit to make the links (`ranks`), the shortlister makes them.
    """
    recorder = Recorder(weights, ranks)
    deadline = Deadline(random.choice(_LOOKAHEADS), math.inf)
    deque(stream((turn.message for turn in chat), recorder, deadline), maxlen=0)
    for position, (distances, traits, pairs, graphs) in recorder.seen.items():
        graph = graphs[0] if random.random() < _PROVISIONAL_SHARE else graphs[-1]
        yield from _labelled(chat, position, distances, [traits, pairs, graph])


class Recorder(DefaultModel):
    """Keeps, by position, the candidates' distances, traits, pair features and each graph seen."""

    def __init__(self, weights: Weights, ranks: bool) -> None:
        super().__init__(weights, "training")
        self._ranks = ranks
        self.seen: dict[int, tuple[Records, Records, Records, list[Records]]] = {}

    def _rank(
        self, window: Window[DefaultNotes], position: int, few: Shortlist
    ) -> tuple[Records, Records]:
        graph, ranked = super()._rank(window, position, few)
        if position not in self.seen:
            traits = as_matrix(window.notes.traits.records)[position - window.start - few.distances]
            self.seen[position] = few.distances, traits, few.pairs, []
        self.seen[position][3].append(graph)
        return graph, ranked if self._ranks else few.probabilities


def _labelled(
    chat: Chat, position: int, distances: Records, features: list[Records]
) -> Iterator[Example]:
    """Nothing, if the message has no label or no candidate is in its thread."""
    is_parent, in_thread = grade(chat, position, distances.tolist())
    if chat[position].parents and any(in_thread):
        matrix = np.concatenate(features, axis=1, dtype=np.float16)
        yield Example(matrix, np.array(is_parent), np.array(in_thread))
