"""Combines a main model, a reviewer of its low-confidence links, and a quick fallback model."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from copy import copy
from typing import Any, Protocol, Self

from msgspec.structs import replace

from unbraid.core.deadline import Deadline
from unbraid.core.message import Message
from unbraid.core.scorer import FALLBACK, Prediction, Scorer, ScoreRequest, SlowScorer
from unbraid.core.window import ScorerState

#: How many seconds the daemon waits for a model that runs on this machine.
TIMEOUT = 10.0


class SlowModel(Scorer[Any]):
    """A main model that answers later, through `ask`, and therefore needs a quick fallback."""

    def ask(self, request: ScoreRequest[Any]) -> Future[list[Prediction]]:
        raise NotImplementedError


class Reviewer(Protocol):
    #: Links with less confidence than this are reviewed.
    review_below: float
    #: How many messages back the reviewer reads, besides the candidates.
    reach: int
    #: How many seconds the daemon waits for a review.
    timeout: float

    def review(self, request: ScoreRequest[Any]) -> Future[list[Prediction]]:
        """Work as `SlowScorer.ask` does. A request has one position, or a stretch of them."""


def answered(predictions: Sequence[Prediction]) -> Future[list[Prediction]]:
    answer: Future[list[Prediction]] = Future()
    answer.set_result(list(predictions))
    return answer


class CascadeState(ScorerState):
    """The main model's state and its fallback's. They are one object if the main model is quick."""

    def __init__(self, model: ScorerState, quick: ScorerState) -> None:
        self.model, self.quick = model, quick

    def read(self, message: Message, clock: float) -> None:
        self.model.read(message, clock)
        if self.quick is not self.model:
            self.quick.read(message, clock)


class Cascade(SlowScorer[CascadeState]):
    """Sends each request to one of its parts. `quick` is `model`, unless that is a `SlowModel`."""

    def __init__(
        self,
        model: Scorer[Any],
        quick: Scorer[Any],
        reviewer: Reviewer | None = None,
        review_below: float | None = None,
        deadline: Deadline | None = None,
    ) -> None:
        self.quick = quick
        self.reviewer = reviewer
        self.deadline = deadline or model.deadline
        self.timeout = reviewer.timeout if reviewer else TIMEOUT
        self.reach = max(model.reach, quick.reach, reviewer.reach if reviewer else 0)
        self.nodes_back = self.reach if reviewer else max(model.nodes_back, quick.nodes_back)
        self.history = max(model.history, quick.history, self.reach)
        self.sees_settling = model.sees_settling or quick.sees_settling
        self.sure_from = model.sure_from
        if reviewer:
            self.review_below = reviewer.review_below if review_below is None else review_below
        self._model = model
        self._is_reviewed: Callable[[Message], bool] = lambda _: True

    def reviewing_only(self, wanted: Callable[[Message], bool]) -> Self:
        cascade = copy(self)
        cascade._is_reviewed = wanted
        return cascade

    def new_state(self, size: int) -> CascadeState:
        state = self._model.new_state(size)
        quick = state if self.quick is self._model else self.quick.new_state(size)
        return CascadeState(state, quick)

    def is_slow(self, request: ScoreRequest[CascadeState]) -> bool:
        if not request.to_review:
            return self.quick is not self._model
        if request.to_review[0].decided_by == FALLBACK:  # The channel is behind already.
            return False
        return self._is_reviewed(request.window[request.positions[-1]].message)

    def score(self, request: ScoreRequest[CascadeState]) -> list[Prediction]:
        for_quick = request.with_state(request.window.state.quick)
        return list(request.to_review) or self.quick.score(for_quick)

    def ask(self, request: ScoreRequest[CascadeState]) -> Future[list[Prediction]]:
        if request.to_review and self.reviewer:
            return self.reviewer.review(request)
        assert isinstance(self._model, SlowModel)
        return self._model.ask(request.with_state(request.window.state.model))

    def fall_back(self, request: ScoreRequest[CascadeState]) -> list[Prediction]:
        return [replace(each, decided_by=FALLBACK) for each in self.score(request)]
