"""The default model's implementation of the core's `Scorer` interface."""

from collections import deque

import numpy as np

from unbraid.core.buffer import SLACK, Array, RecordBuffer, in_pieces
from unbraid.core.scorer import Prediction, Scorer, ScoreRequest
from unbraid.core.window import Window
from unbraid.scoring.default.compiled import DirectCall
from unbraid.scoring.default.packing import pack_rows, unpack_rows
from unbraid.scoring.default.passes import rank, shortlist, shortlist_type
from unbraid.scoring.default.rows import ROW, RowReader
from unbraid.scoring.default.scales import MAX_DISTANCE
from unbraid.scoring.default.weights import Weights

_NO_ROWS = RecordBuffer(ROW, 0)


class DefaultState(RowReader):
    def __init__(self, lexicon: Array, size: int) -> None:
        super().__init__(lexicon, size)
        self.shortlists: dict[int, Array] = {}  # by position, for messages that are not settled
        self._size, self._packed, self._packed_count = size, list[bytes](), 0

    def pack(self, waiting: int) -> None:
        rows, self.rows = self.rows.records, _NO_ROWS
        self._packed, self._packed_count = in_pieces(pack_rows(rows, waiting).tobytes()), len(rows)
        self._roster.pack()
        self.shortlists.clear()  # The few that are needed again are made again.

    def unpack(self) -> None:
        self.rows = RecordBuffer(ROW, self._size, self._packed_count)
        unpack_rows(np.frombuffer(b"".join(self._packed), np.uint32), self.rows.records)
        self._packed = []
        self._roster.unpack()

    def _discard_ahead(self) -> None:
        super()._discard_ahead()
        self.shortlists.clear()


class DefaultModel(Scorer[DefaultState]):
    """Shortlists a message's candidates once, and ranks them against the graph at each request."""

    reach = MAX_DISTANCE
    nodes_back = 0
    # A candidate can be MAX_DISTANCE back. Its traits count the messages over that distance again,
    # and the mentions in those were resolved against a roster of the same depth.
    history = 3 * MAX_DISTANCE

    def __init__(self, weights: Weights, name: str) -> None:
        self.weights = weights
        self.name = name
        self.deadline = weights.deadline
        self.sure_from = (decoding := weights.decoding).sure_from
        self._shortlist_from = decoding.shortlist_from
        self._bias = decoding.new_thread_odds, decoding.size_power
        self._shortlist_type = shortlist_type(weights.ranker)
        # Records that are free for any channel to use. The latest are still in the CPU's cache.
        self._spare: deque[Array] = deque(maxlen=2 * SLACK)
        self._list, self._rank = DirectCall(shortlist), DirectCall(rank)
        self._alone = Prediction([0], [1.0], name)

    def new_state(self, size: int) -> DefaultState:
        return DefaultState(self.weights.lexicon, size)

    def score(self, request: ScoreRequest[DefaultState]) -> list[Prediction]:
        predictions, window = [], request.window
        for position in request.positions:  # In Python 3.11, a comprehension is one more call.
            predictions.append(self._predict(window, position))
        if not window.state.ahead:  # The channel may now fall idle.
            self._free_settled(window)
        return predictions

    def _predict(self, window: Window[DefaultState], position: int) -> Prediction:
        state, from_end = window.state, position - window.end
        if (record := state.shortlists.get(position)) is None:
            if window.nodes[from_end].message.kind == "system":  # These almost never have a parent.
                return self._alone
            record = self._shortlist(window, position)
        rows, ranker = state.rows.records, self.weights.ranker
        at = len(rows) + from_end  # This is the message's index in `rows`.
        distances, probabilities = self._rank.call(
            rows, window.links, at, ranker, record, self._bias
        )
        return Prediction(distances, probabilities, self.name)

    def _shortlist(self, window: Window[DefaultState], position: int) -> Array:
        """Shortlist for a message, and for those whose rows are filled ahead, which is faster."""
        state, weights, kept = window.state, self.weights, window.state.shortlists
        if state.ahead:
            self._free_settled(window)
        positions = [position]
        for later, (message, _, _) in enumerate(reversed(state.ahead), window.end):
            if message.kind != "system" and message.reply_to is None and later not in kept:
                positions.append(later)
        rows, least = state.rows.with_next(len(state.ahead)), self._shortlist_from
        first = window.end - len(state.rows.records)
        for each in positions:
            try:
                record = self._spare.pop()
            except IndexError:
                record = np.empty(1, self._shortlist_type)
            self._list.call(rows, each - first, weights.shortlister, least, weights.ranker, record)
            kept[each] = record
        return kept[position]

    def _free_settled(self, window: Window[DefaultState]) -> None:
        kept = window.state.shortlists
        for position in [*kept]:
            if position < window.end and not window.is_provisional(position):
                self._spare.append(kept.pop(position))
