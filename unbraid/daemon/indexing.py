"""Encodes new questions in the background, so that `similar` can compare their meaning."""

import asyncio
from collections.abc import Callable

import structlog

from unbraid.core.errors import describe
from unbraid.threads.similar import SimilarFinder

_IDLE_PAUSE, _FAILURE_PAUSE = 2.0, 300.0

log = structlog.get_logger()


async def keep_indexed(
    finder: SimilarFinder, must_wait: Callable[[], bool] = lambda: False
) -> None:
    """Run until cancelled. A failure stops nothing else, as questions are still found by words."""
    while finder.has_encoder:
        try:
            if must_wait() or not await asyncio.to_thread(finder.index_some):
                await asyncio.sleep(_IDLE_PAUSE)
        except Exception as error:
            log.warning("cannot encode questions", reason=describe(error))
            await asyncio.sleep(_FAILURE_PAUSE)
    await asyncio.Event().wait()
