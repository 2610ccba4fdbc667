"""The default model as the core sees it."""

from collections.abc import Sequence
from typing import NamedTuple

from unbraid.core.message import Stage
from unbraid.core.scorer import Question, Verdict
from unbraid.core.tape import Records
from unbraid.core.window import Window
from unbraid.scoring.default.compiled import HORIZON
from unbraid.scoring.default.network import as_matrix, finish
from unbraid.scoring.default.notes import Reader
from unbraid.scoring.default.shortlist import Shortlist, first_layer, shortlist
from unbraid.scoring.default.threads import describe_graph
from unbraid.scoring.default.weights import Weights


class Prepared(NamedTuple):
    """All of a message's scoring that no link and no later message can change."""

    shortlist: Shortlist
    distances: list[int]
    sums: Records


class DefaultNotes(Reader):
    def __init__(self, idf: Records, size: int) -> None:
        super().__init__(idf, size)
        self.prepared: dict[int, Prepared] = {}  # by position, for the messages still unsettled


class DefaultModel:
    """Shortlists a message's candidates once, and ranks them against the graph when asked."""

    reach = HORIZON
    # A candidate is a horizon back; its traits count over another; and the mentions that they
    # count were resolved against a roster as deep again.
    history = 3 * HORIZON
    sees_settling = False  # to its features, a provisional link is a link

    def __init__(self, weights: Weights, name: str) -> None:
        self.weights = weights
        self.name = name
        self.deadline = weights.deadline

    def new_notes(self, size: int) -> DefaultNotes:
        return DefaultNotes(self.weights.idf, size)

    def score(self, questions: Sequence[Question[DefaultNotes]]) -> list[list[Verdict]]:
        return [
            [self._verdict(question.window, position) for position in question.positions]
            for question in questions
        ]

    def _verdict(self, window: Window[DefaultNotes], position: int) -> Verdict:
        if window[position].message.kind == "system":  # 99.8% of those in the corpus stand alone
            return Verdict([0], [1.0], self.name)
        notes, at = window.notes, position - window.start
        prepared = notes.prepared.get(position) or self._prepare(window, position)
        distances, _, _, cosines = prepared.shortlist
        graph = describe_graph(notes.rows.records, window.links, at, distances, cosines, notes.idf)
        probabilities = self._rank(window, position, prepared, as_matrix(graph))
        return Verdict(prepared.distances, probabilities.tolist(), self.name)

    def _prepare(self, window: Window[DefaultNotes], position: int) -> Prepared:
        notes, at = window.notes, position - window.start
        notes.prepared = {
            other: prepared
            for other, prepared in notes.prepared.items()
            if other >= window.start and window[other].stage is Stage.PROVISIONAL
        }
        few = shortlist(notes, at, self.weights.shortlister)
        sums = first_layer(notes, at, few.distances, few.pairs, self.weights.ranker)
        notes.prepared[position] = Prepared(few, few.distances.tolist(), sums)
        return notes.prepared[position]

    def _rank(
        self, window: Window[DefaultNotes], position: int, prepared: Prepared, graph: Records
    ) -> Records:
        """Training overrides this, to see each question just as serving does."""
        ranker = self.weights.ranker
        return finish(
            prepared.sums, graph, ranker.graph, ranker.second, ranker.second_bias, ranker.output
        )
