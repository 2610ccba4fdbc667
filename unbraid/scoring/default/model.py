"""The default model's implementation of the core's `Scorer` interface."""

import numpy as np

from unbraid.core.buffer import Array, RecordBuffer
from unbraid.core.scorer import Prediction, Scorer, ScoreRequest
from unbraid.core.window import Window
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
        self._size, self._packed, self._packed_count = size, b"", 0

    def pack(self, waiting: int) -> None:
        rows, self.rows = self.rows.records, _NO_ROWS
        self._packed, self._packed_count = pack_rows(rows, waiting).tobytes(), len(rows)
        self._roster.pack()
        self.shortlists.clear()  # The few that are needed again are made again.

    def unpack(self) -> None:
        self.rows = RecordBuffer(ROW, self._size, self._packed_count)
        unpack_rows(np.frombuffer(self._packed, np.uint32), self.rows.records)
        self._packed = b""
        self._roster.unpack()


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
        self._alone = Prediction([0], [1.0], name)

    def new_state(self, size: int) -> DefaultState:
        return DefaultState(self.weights.lexicon, size)

    def score(self, request: ScoreRequest[DefaultState]) -> list[Prediction]:
        predictions = []
        for position in request.positions:  # In Python 3.11, a comprehension is one more call.
            predictions.append(self._predict(request.window, position))
        return predictions

    def _predict(self, window: Window[DefaultState], position: int) -> Prediction:
        state, weights, from_end = window.state, self.weights, position - window.end
        rows, kept = state.rows.records, state.shortlists
        at = len(rows) + from_end  # This is the message's index in `rows`.
        if (record := kept.get(position)) is None:
            if window.nodes[from_end].message.kind == "system":  # These almost never have a parent.
                return self._alone
            spare = None  # Reuse a settled message's record, which is still in the CPU's cache.
            for other in [*kept]:
                if not window.is_provisional(other):
                    spare = kept.pop(other)
            kept[position] = record = np.empty(1, self._shortlist_type) if spare is None else spare
            shortlist(rows, at, weights.shortlister, self._shortlist_from, weights.ranker, record)
        distances, probabilities = rank(rows, window.links, at, weights.ranker, record, self._bias)
        return Prediction(distances, probabilities, self.name)
