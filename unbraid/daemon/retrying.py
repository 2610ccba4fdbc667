"""Decorators that retry a call, with backoff, while the database is unavailable."""

from functools import partial

import structlog
from tenacity import (
    RetryCallState,
    retry,
    retry_if_exception_type,
    retry_if_not_exception_type,
    wait_exponential,
)

from unbraid.core.errors import PermanentError, StorageError, UnreachableError

log = structlog.get_logger()


def _report(state: RetryCallState) -> None:
    error = state.outcome and state.outcome.exception()
    log.warning("storage is away", reason=str(error), retry_in=state.upcoming_sleep)


_backoff = partial(retry, wait=wait_exponential(multiplier=0.25, max=4), before_sleep=_report)
retry_storage = _backoff(
    retry=retry_if_exception_type(StorageError) & retry_if_not_exception_type(PermanentError)
)
retry_unreachable = _backoff(retry=retry_if_exception_type(UnreachableError))
