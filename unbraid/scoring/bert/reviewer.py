"""The cross-encoder's implementation of the cascade's `Reviewer` interface."""

from concurrent.futures import Future
from pathlib import Path
from typing import Any

from unbraid.core.scorer import Prediction, ScoreRequest
from unbraid.scoring.bert import network
from unbraid.scoring.bert.pairs import NICKS_BACK, pairs_to_review, revise
from unbraid.scoring.cascade import TIMEOUT
from unbraid.scoring.folder import loading
from unbraid.scoring.neural.device import LIMITS, best_device, finite, serving
from unbraid.scoring.neural.encoder import Tokens
from unbraid.scoring.neural.queue import BatchQueue

SHIPPED = Path(__file__).with_name("shipped")


class BertReviewer:
    reach, timeout = NICKS_BACK, TIMEOUT

    def __init__(self, folder: Path, name: str) -> None:
        self.device = best_device()
        with loading(folder, network.KIND, network.FORMAT) as description:
            self.review_below = float(description["review_below"])
            self.network = network.load(folder, description).to(self.device)
        self._name = name
        self._queue = BatchQueue(self.encode, LIMITS[self.device.type])

    def review(self, request: ScoreRequest[Any]) -> Future[list[Prediction]]:
        window, [position], [to_review] = request.window, request.positions, request.to_review
        slots, pairs, roles = pairs_to_review(window, position, to_review)

        def postprocess(by_role: list[list[float]]) -> list[Prediction]:
            shifts = [scores[role] for scores, role in zip(by_role, roles, strict=True)]
            return [revise(to_review, slots, shifts, self._name)]

        return self._queue.submit(self.network.tokenise(pairs), postprocess)

    def encode(self, batch: list[Tokens]) -> list[list[float]]:
        with serving(self.device):
            scores: list[list[float]] = finite(self.network(batch)).tolist()
        return scores
