"""The LLM as the panel sees it.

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
from unbraid.core.scorer import Question, Verdict
from unbraid.scoring.llm.case import (
    REACH,
    Advice,
    Case,
    likely_case,
    stretch_case,
    thread_odds,
    whole_case,
)
from unbraid.scoring.llm.counsel import Counsel
from unbraid.scoring.panel import answered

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
        self.counsel = Counsel(model, settings, dry_run)
        self._back, ahead = settings.window
        #: The paper's order and look-ahead.
        self.deadline = Deadline(ahead, _MAX_WAIT, easy_first=False, stretch=settings.per_call)
        self._by = settings.by
        self._name = f"llm:{model}" if math.isinf(review_below) else f"review:llm:{model}"

    def make_case(self, question: Question[Any]) -> Case | None:
        """None if there is nothing to ask."""
        window, position, doubted = question.window, question.positions[0], question.doubted[0]
        if self._by == "stretch":
            case = stretch_case(window, question.positions, self._back)
        elif math.isinf(self.review_below):
            case = whole_case(window, position, self._back)
        elif self._by == "dialogue" and (
            max(thread_odds(window, position, doubted).values()) >= self.review_below
        ):
            return None  # the doubt is about the parent alone, which the LLM would not be asked for
        else:
            case = likely_case(window, position, doubted)
        return case if case.earlier or case.asked[-1] else None

    def review(self, question: Question[Any]) -> Future[list[Verdict]]:
        if case := self.make_case(question):
            return asyncio.run_coroutine_threadsafe(self._review(case, question.doubted), _loop())
        return answered(question.doubted)

    def check(self) -> None:
        """Raises an OutageError if the server does not answer."""
        if server := self.counsel.server:
            asyncio.run_coroutine_threadsafe(server.probe(), _loop()).result()

    async def _review(self, case: Case, doubted: Sequence[Verdict]) -> list[Verdict]:
        if (advice := await self.counsel.advise(case)) is None:
            return list(doubted)
        return [self._revised(*each) for each in zip(doubted, advice, strict=True)]

    def _revised(self, doubted: Verdict, advice: Advice) -> Verdict:
        """The confidence stays the first model's probability for the link."""
        distances, odds = doubted.distances, doubted.probabilities
        if advice.thread is None:
            chance = dict(zip(distances, odds, strict=True)).get(advice.distance, 0.0)
            distances, odds = [advice.distance], [chance]
        return Verdict(distances, odds, self._name, advice.thread, advice.reason)


@cache
def _loop() -> asyncio.AbstractEventLoop:
    """Apart from the daemon's, since replay has none. To cancel a future ends its request."""
    loop = asyncio.new_event_loop()
    Thread(target=loop.run_forever, name="unbraid-llm", daemon=True).start()
    return loop
