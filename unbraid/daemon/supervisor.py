"""Keeps a connector connected."""

import asyncio
from time import monotonic
from typing import Any

import structlog
from tenacity import AsyncRetrying, RetryCallState, wait_exponential, wait_random_exponential

from unbraid.connectors.contract import Connector, Daemon, RefusedError
from unbraid.core.delivery import Claim
from unbraid.core.errors import InputError, PermanentError, describe
from unbraid.daemon import metrics

#: The pause is between half and all of 1, 2, 4 and so on up to 60 seconds.
_BACKOFF = wait_exponential(multiplier=0.5, max=30) + wait_random_exponential(0.5, max=30)
#: After a connection has lasted this many seconds, the backoff is reset.
_RESET_AFTER = 60.0
#: A connector that is still running this many seconds after it was cancelled is cancelled again.
_CANCEL_EVERY = 15.0

log = structlog.get_logger()


async def supervise(connector: Connector, daemon: Daemon) -> None:
    """Reconnect for ever, unless the server refuses a connector that it has never accepted.

    That means the settings are wrong. A later refusal is more likely a fault of the server's.
    """
    metrics.CONNECTED.labels(connector.origin).set_function(connector.is_connected)
    for counter in (metrics.MESSAGES, metrics.REJECTS, metrics.DISCONNECTS):
        counter.labels(connector.origin)  # This makes the counter appear, as 0.
    if connector.is_shared:
        return await _keep_trying(connector, daemon)
    # The claim runs alongside the connection, so that IRC need not wait for the database.
    claiming = asyncio.create_task(daemon.shards.claim(Claim(connector.origin)))
    trying = asyncio.create_task(_keep_trying(connector, daemon))
    try:
        await asyncio.wait([claiming, trying], return_when=asyncio.FIRST_EXCEPTION)
    finally:
        trying.cancel()
        await asyncio.wait([trying])
        await asyncio.wait([claiming], timeout=1)  # A brief run needs its claim to link anything.
        claiming.cancel()
    return (claiming if trying.cancelled() else trying).result()


async def _keep_trying(connector: Connector, daemon: Daemon) -> None:
    def report(state: RetryCallState) -> None:
        error: Any = state.outcome and state.outcome.exception()
        if isinstance(error, RefusedError) and not connector.was_accepted:
            raise InputError(f"{connector.origin}: {error}") from None
        if isinstance(error, PermanentError):
            raise error
        metrics.DISCONNECTS.labels(connector.origin).inc()
        pause = round(state.upcoming_sleep, 1)
        log.warning("disconnected", origin=connector.origin, reason=describe(error), retry_in=pause)

    # Any other exception is retried, since even a bug in one connector must not end the others.
    async for attempt in AsyncRetrying(wait=_BACKOFF, before_sleep=report):
        started = monotonic()
        with attempt:
            await _run_once(connector, daemon)
        if monotonic() - started > _RESET_AFTER:
            attempt.retry_state.attempt_number = 1


async def _run_once(connector: Connector, daemon: Daemon) -> None:
    """Run the connector in its own task, since libraries can swallow or leak a cancellation."""
    running = asyncio.create_task(connector.run(daemon))
    try:
        await asyncio.wait([running])
    except asyncio.CancelledError:
        while not running.done():
            running.cancel()
            await asyncio.wait([running], timeout=_CANCEL_EVERY)
        await asyncio.gather(running, return_exceptions=True)
        raise
    raise (not running.cancelled() and running.exception()) or ConnectionError("interrupted")
