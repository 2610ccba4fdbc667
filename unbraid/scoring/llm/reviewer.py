"""The LLM as the panel sees it.

The paper's method is a review too: of every link, left to right, with the whole window shown. So
either way, the first link is the default model's, and it is that model that picks a parent within
a dialogue.
"""

import asyncio
import math
from concurrent.futures import Future
from functools import cache
from threading import Thread
from typing import Any

from msgspec.structs import replace

from unbraid.config.llm import LlmSettings
from unbraid.core.deadline import Deadline
from unbraid.core.scorer import Verdict
from unbraid.core.window import Window
from unbraid.scoring.llm.case import REACH, Case, likely_case, thread_odds, whole_case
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
        self.deadline = Deadline(ahead, _MAX_WAIT, easy_first=False)
        self._by_dialogue = settings.by == "dialogue"
        self._name = f"llm:{model}" if math.isinf(review_below) else f"review:llm:{model}"

    def make_case(self, window: Window[Any], position: int, doubted: Verdict) -> Case | None:
        """None if there is nothing to ask."""
        if math.isinf(self.review_below):
            case = whole_case(window, position, self._back)
        elif self._by_dialogue and (
            max(thread_odds(window, position, doubted).values()) >= self.review_below
        ):
            return None  # the doubt is about the parent alone, which the LLM would not be asked for
        else:
            case = likely_case(window, position, doubted)
        return case if case.earlier else None

    def review(self, window: Window[Any], position: int, doubted: Verdict) -> Future[list[Verdict]]:
        if case := self.make_case(window, position, doubted):
            return asyncio.run_coroutine_threadsafe(self._review(case, doubted), _loop())
        return answered([doubted])

    def check(self) -> None:
        """Raises an OutageError if the server does not answer."""
        if server := self.counsel.server:
            asyncio.run_coroutine_threadsafe(server.probe(), _loop()).result()

    async def _review(self, case: Case, doubted: Verdict) -> list[Verdict]:
        if (advice := await self.counsel.advise(case)) is None:
            return [doubted]
        choice, verdict = advice.choice, replace(doubted, decided_by=self._name)
        if choice and not self._by_dialogue:
            odds = dict(zip(doubted.distances, doubted.probabilities, strict=True))
            verdict = Verdict([choice.distance], [odds.get(choice.distance, 0.0)], self._name)
        thread = choice.thread if choice else case.target.id
        return [replace(verdict, thread=thread, reason=advice.reason)]


@cache
def _loop() -> asyncio.AbstractEventLoop:
    """Apart from the daemon's, since replay has none. To cancel a future ends its request."""
    loop = asyncio.new_event_loop()
    Thread(target=loop.run_forever, name="unbraid-llm", daemon=True).start()
    return loop
