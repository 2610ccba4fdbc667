"""The default model as the core sees it."""

from collections.abc import Sequence

import numpy as np

from unbraid.core.scorer import Question, Verdict
from unbraid.core.tape import Records
from unbraid.core.window import Window
from unbraid.scoring.default.compiled import HORIZON
from unbraid.scoring.default.notes import Reader
from unbraid.scoring.default.passes import rank, shortlist, shortlist_type
from unbraid.scoring.default.weights import Weights


class DefaultNotes(Reader):
    def __init__(self, lexicon: Records, size: int) -> None:
        super().__init__(lexicon, size)
        self.shortlists: dict[int, Records] = {}  # by position, for those still unsettled


class DefaultModel:
    """Shortlists a message's candidates once, and ranks them against the graph when asked."""

    reach = HORIZON
    rereads = 0
    # A candidate is a horizon back; its traits count over another; and the mentions that they
    # count were resolved against a roster as deep again.
    history = 3 * HORIZON
    sees_settling = False  # to its features, a provisional link is a link
    review_below = 0.0

    def __init__(self, weights: Weights, name: str) -> None:
        self.weights = weights
        self.name = name
        self.deadline = weights.deadline
        self.sure_from = (decoding := weights.decoding).sure_from
        self._least = decoding.shortlist_from
        self._bias = decoding.new_thread_odds, decoding.size_power
        self._shortlist_type = shortlist_type(weights.ranker)
        self._alone = Verdict([0], [1.0], name)

    def new_notes(self, size: int) -> DefaultNotes:
        return DefaultNotes(self.weights.lexicon, size)

    def score(self, questions: Sequence[Question[DefaultNotes]]) -> list[list[Verdict]]:
        answers: list[list[Verdict]] = []
        for question in questions:  # in Python 3.11, each comprehension would be one more call
            answers.append(verdicts := [])
            for position in question.positions:
                verdicts.append(self._verdict(question.window, position))
        return answers

    def _verdict(self, window: Window[DefaultNotes], position: int) -> Verdict:
        notes, weights, back = window.notes, self.weights, position - window.end
        rows, kept = notes.rows.records, notes.shortlists
        at = len(rows) + back
        if (few := kept.get(position)) is None:
            if window.nodes[back].message.kind == "system":  # 99.8% in the corpus stand alone
                return self._alone
            spare = None  # a settled message's is used again, as it is still in the CPU's cache
            for other in [*kept]:
                if not window.is_provisional(other):
                    spare = kept.pop(other)
            kept[position] = few = np.empty(1, self._shortlist_type) if spare is None else spare
            shortlist(rows, at, weights.shortlister, self._least, weights.ranker, few)
        distances, probabilities = rank(rows, window.links, at, weights.ranker, few, self._bias)
        return Verdict(distances, probabilities, self.name)
