"""The LLM's implementation of the cascade's `Reviewer` interface.

The paper's method runs as a review too: of every link, left to right, with the whole window shown.
So the first link is always the default model's, and that model also picks the parent within a
dialogue that the LLM chose. With `by=stretch`, one call decides many links.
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
#: The paper waits for later messages without limit, which a quiet channel cannot afford.
_MAX_WAIT = 3600.0


class LlmReviewer:
    """Reviews links with an LLM. If `review_below` is infinite, it follows the paper's method."""

    reach, timeout = REACH, 120.0

    def __init__(
        self, model: str, settings: LlmSettings, review_below: float, dry_run: bool = False
    ) -> None:
        self.review_below = review_below
        self.client = LlmClient(model, settings, dry_run)
        self._back, ahead = settings.window
        #: The paper's decoding order and look-ahead.
        self.deadline = Deadline(
            ahead, _MAX_WAIT, easy_first=False, stretch=settings.messages_per_call
        )
        self._by = settings.by
        self._name = f"llm:{model}" if math.isinf(review_below) else f"review:llm:{model}"

    def make_excerpt(self, request: ScoreRequest[Any]) -> Excerpt | None:
        """Return what to show the LLM, or None if there is nothing to ask."""
        window, position, to_review = request.window, request.positions[0], request.to_review[0]
        if self._by == "stretch":
            excerpt = stretch_excerpt(window, request.positions, self._back)
        elif math.isinf(self.review_below):
            excerpt = whole_excerpt(window, position, self._back)
        elif self._by == "dialogue" and (
            max(thread_odds(window, position, to_review).values()) >= self.review_below
        ):
            return None  # Only the parent is uncertain, and the LLM chooses only the dialogue.
        else:
            excerpt = likely_excerpt(window, position, to_review)
        return excerpt if excerpt.earlier or excerpt.asked[-1] else None

    def review(self, request: ScoreRequest[Any]) -> Future[list[Prediction]]:
        if excerpt := self.make_excerpt(request):
            work = self._review(excerpt, request.to_review)
            return asyncio.run_coroutine_threadsafe(work, _loop())
        return answered(request.to_review)

    def check(self) -> None:
        """Raise an OutageError if the server does not answer."""
        if server := self.client.server:
            asyncio.run_coroutine_threadsafe(server.probe(), _loop()).result()

    async def _review(self, excerpt: Excerpt, to_review: Sequence[Prediction]) -> list[Prediction]:
        if (choices := await self.client.choose(excerpt)) is None:
            return list(to_review)
        return [self._revised(*each) for each in zip(to_review, choices, strict=True)]

    def _revised(self, to_review: Prediction, choice: LlmChoice) -> Prediction:
        """Apply the LLM's choice. Its confidence is the first model's probability for that link."""
        distances, odds = to_review.distances, to_review.probabilities
        if choice.thread is None:
            chance = dict(zip(distances, odds, strict=True)).get(choice.distance, 0.0)
            distances, odds = [choice.distance], [chance]
        return Prediction(distances, odds, self._name, choice.thread, choice.reason)


@cache
def _loop() -> asyncio.AbstractEventLoop:
    """Start a loop for requests, since replay has none. Cancelling a future ends its request."""
    loop = asyncio.new_event_loop()
    Thread(target=loop.run_forever, name="unbraid-llm", daemon=True).start()
    return loop
