"""Limits the requests and tokens that are sent to the LLM's server, and counts them."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from time import monotonic

from aiolimiter import AsyncLimiter

from unbraid.config.llm import LlmSettings
from unbraid.core.errors import NoAnswerError

_DAY = 24 * 60 * 60


@dataclass
class Usage:
    calls: int = 0
    prompt_tokens: int = 0
    answer_tokens: int = 0
    cached: int = 0
    failures: Counter[str] = field(default_factory=Counter)


class RateLimiter:
    def __init__(self, settings: LlmSettings, usage: Usage) -> None:
        self._usage = usage
        self._at_once = asyncio.Semaphore(settings.max_concurrency)
        rate = settings.requests_per_minute
        # Requests are spaced evenly, because providers count them over less than a minute.
        self._requests = AsyncLimiter(1, 60 / rate) if rate else None
        self._tokens = AsyncLimiter(limit) if (limit := settings.tokens_per_minute) else None
        self._budget = settings.budget
        self._spent, self._renewal = 0, monotonic() + _DAY

    @asynccontextmanager
    async def call(self, estimate: int) -> AsyncIterator[None]:
        """Wait until the limits allow a call. Charge its estimate now, in case it is cancelled."""
        async with self._at_once:
            if self._requests:
                await self._requests.acquire()
            if self._tokens:
                await self._tokens.acquire(min(estimate, self._tokens.max_rate))
            if monotonic() >= self._renewal:
                self._spent, self._renewal = 0, monotonic() + _DAY
            if self._budget is not None and self._spent + estimate > self._budget:
                raise NoAnswerError("the budget of tokens is spent")
            self._spent += estimate
            self._usage.calls += 1
            yield

    def charge(self, estimate: int, prompt_tokens: int, answer_tokens: int) -> None:
        """Replace a call's estimate with what the call really cost."""
        self._spent += prompt_tokens + answer_tokens - estimate
        self._usage.prompt_tokens += prompt_tokens
        self._usage.answer_tokens += answer_tokens
