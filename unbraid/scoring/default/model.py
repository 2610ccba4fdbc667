"""The default model as the core sees it."""

from collections.abc import Sequence

from unbraid.core.message import Stage
from unbraid.core.scorer import Question, Verdict
from unbraid.core.tape import Records
from unbraid.core.window import Window
from unbraid.scoring.default.compiled import HORIZON, compiled
from unbraid.scoring.default.network import Network, as_matrix, finish
from unbraid.scoring.default.notes import Reader
from unbraid.scoring.default.shortlist import Shortlist, shortlist
from unbraid.scoring.default.threads import describe_graph
from unbraid.scoring.default.weights import Weights


class DefaultNotes(Reader):
    def __init__(self, idf: Records, size: int) -> None:
        super().__init__(idf, size)
        self.shortlists: dict[int, Shortlist] = {}  # by position, for those still unsettled


class DefaultModel:
    """Shortlists a message's candidates once, and ranks them against the graph when asked."""

    reach = HORIZON
    # A candidate is a horizon back; its traits count over another; and the mentions that they
    # count were resolved against a roster as deep again.
    history = 3 * HORIZON
    sees_settling = False  # to its features, a provisional link is a link
    review_below = 0.0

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
        few = window.notes.shortlists.get(position) or self._shortlist(window, position)
        _, probabilities = self._rank(window, position, few)
        return Verdict(few.distances.tolist(), probabilities.tolist(), self.name)

    def _shortlist(self, window: Window[DefaultNotes], position: int) -> Shortlist:
        notes, at, weights = window.notes, position - window.start, self.weights
        notes.shortlists = {
            other: few
            for other, few in notes.shortlists.items()
            if other >= window.start and window[other].stage is Stage.PROVISIONAL
        }
        rows, traits = notes.rows.records, notes.traits.records
        notes.shortlists[position] = few = Shortlist(
            *shortlist(rows, traits, at, notes.idf, weights.shortlister, weights.ranker)
        )
        return few

    def _rank(
        self, window: Window[DefaultNotes], position: int, few: Shortlist
    ) -> tuple[Records, Records]:
        """Training overrides this, to see each question just as serving does."""
        notes, at = window.notes, position - window.start
        return _rank(notes.rows.records, window.links, at, notes.idf, few, self.weights.ranker)


@compiled
def _rank(
    rows: Records, links: Records, at: int, idf: Records, few: Shortlist, ranker: Network
) -> tuple[Records, Records]:
    """For each candidate, the graph's features and its probability."""
    graph = as_matrix(describe_graph(rows, links, at, few.distances, few.cosines, idf))
    return graph, finish(few.sums, graph, ranker)
