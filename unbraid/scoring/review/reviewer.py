"""The cross-encoder as the panel sees it."""

from concurrent.futures import Future
from pathlib import Path
from typing import Any

from unbraid.core.scorer import Question, Verdict
from unbraid.scoring.folder import loading
from unbraid.scoring.neural.device import best_device, finite, limits_for, serving
from unbraid.scoring.neural.encoder import Tokens
from unbraid.scoring.neural.queue import BatchQueue
from unbraid.scoring.panel import TIMEOUT
from unbraid.scoring.review import network
from unbraid.scoring.review.case import NICKS_BACK, make_case, revise

SHIPPED = Path(__file__).with_name("shipped")


class BertReviewer:
    reach, timeout = NICKS_BACK, TIMEOUT

    def __init__(self, folder: Path, name: str) -> None:
        self.device = best_device()
        with loading(folder, network.KIND, network.FORMAT) as description:
            self.review_below = float(description["review_below"])
            self.network = network.load(folder, description).to(self.device)
        self._name = name
        self._queue = BatchQueue(self.encode, limits_for(self.device))

    def review(self, question: Question[Any]) -> Future[list[Verdict]]:
        window, [position], [doubted] = question.window, question.positions, question.doubted
        slots, pairs, roles = make_case(window, position, doubted)

        def conclude(by_role: list[list[float]]) -> list[Verdict]:
            shifts = [scores[role] for scores, role in zip(by_role, roles, strict=True)]
            return [revise(doubted, slots, shifts, self._name)]

        return self._queue.submit(self.network.tokenise(pairs), conclude)

    def encode(self, batch: list[Tokens]) -> list[list[float]]:
        with serving(self.device):
            scores: list[list[float]] = finite(self.network(batch)).tolist()
        return scores
