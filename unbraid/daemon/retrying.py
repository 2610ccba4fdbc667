"""The one policy for trying again when storage is away."""

import structlog
from tenacity import RetryCallState, retry, retry_if_exception_type, wait_exponential

from unbraid.core.errors import StorageError

log = structlog.get_logger()


def _report(state: RetryCallState) -> None:
    error = state.outcome and state.outcome.exception()
    log.warning("storage is away", reason=str(error), retry_in=state.upcoming_sleep)


until_stored = retry(
    retry=retry_if_exception_type(StorageError),
    wait=wait_exponential(multiplier=0.25, max=4),
    before_sleep=_report,
)
