"""The LLM as the cascade sees it.

The paper's method is a review too: of every link, left to right, with the whole window shown. So
either way, the first link is the default model's, and it is that model that picks a parent within
a dialogue. With `by=stretch`, one call decides many links.
"""

import asyncio
import math
from collections.abc import Sequence
from concurrent.futures import Future
from functools import cache
from threading import Thread
from typing import Any

from unbraid.config.llm import LlmSettings
from unbraid.core.deadline import Deadline
from unbraid.core.scorer import Prediction, ScoreRequest
from unbraid.scoring.cascade import answered
from unbraid.scoring.llm.client import LlmClient
from unbraid.scoring.llm.excerpt import (
    REACH,
    Excerpt,
    LlmChoice,
    likely_excerpt,
    stretch_excerpt,
    thread_odds,
    whole_excerpt,
)

REVIEW_BELOW = 0.8
#: The paper waits for its later messages however long they take. A quiet channel cannot.
_MAX_WAIT = 3600.0


class LlmReviewer:
    """With `review_below` infinite, it follows the paper."""

    reach, timeout = REACH, 120.0

    def __init__(
        self, model: str, settings: LlmSettings, review_below: float, dry_run: bool = False
    ) -> None:
        self.review_below = review_below
        self.client = LlmClient(model, settings, dry_run)
        self._back, ahead = settings.window
        #: The paper's order and look-ahead.
        self.deadline = Deadline(ahead, _MAX_WAIT, easy_first=False, stretch=settings.per_call)
        self._by = settings.by
        self._name = f"llm:{model}" if math.isinf(review_below) else f"review:llm:{model}"

    def make_excerpt(self, request: ScoreRequest[Any]) -> Excerpt | None:
        """None if there is nothing to ask."""
        window, position, to_review = request.window, request.positions[0], request.to_review[0]
        if self._by == "stretch":
            excerpt = stretch_excerpt(window, request.positions, self._back)
        elif math.isinf(self.review_below):
            excerpt = whole_excerpt(window, position, self._back)
        elif self._by == "dialogue" and (
            max(thread_odds(window, position, to_review).values()) >= self.review_below
        ):
            return None  # the doubt is about the parent alone, which the LLM would not be asked for
        else:
            excerpt = likely_excerpt(window, position, to_review)
        return excerpt if excerpt.earlier or excerpt.asked[-1] else None

    def review(self, request: ScoreRequest[Any]) -> Future[list[Prediction]]:
        if excerpt := self.make_excerpt(request):
            return asyncio.run_coroutine_threadsafe(
                self._review(excerpt, request.to_review), _loop()
            )
        return answered(request.to_review)

    def check(self) -> None:
        """Raises an OutageError if the server does not answer."""
        if server := self.client.server:
            asyncio.run_coroutine_threadsafe(server.probe(), _loop()).result()

    async def _review(self, excerpt: Excerpt, to_review: Sequence[Prediction]) -> list[Prediction]:
        if (advice := await self.client.advise(excerpt)) is None:
            return list(to_review)
        return [self._revised(*each) for each in zip(to_review, advice, strict=True)]

    def _revised(self, to_review: Prediction, advice: LlmChoice) -> Prediction:
        """The confidence stays the first model's probability for the link."""
        distances, odds = to_review.distances, to_review.probabilities
        if advice.thread is None:
            chance = dict(zip(distances, odds, strict=True)).get(advice.distance, 0.0)
            distances, odds = [advice.distance], [chance]
        return Prediction(distances, odds, self._name, advice.thread, advice.reason)


@cache
def _loop() -> asyncio.AbstractEventLoop:
    """Apart from the daemon's, since replay has none. To cancel a future ends its request."""
    loop = asyncio.new_event_loop()
    Thread(target=loop.run_forever, name="unbraid-llm", daemon=True).start()
    return loop
