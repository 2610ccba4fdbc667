"""Keeps a connector connected."""

import asyncio
import random
from time import monotonic

import structlog

from unbraid.connectors.contract import Connector, RefusedError, Sink
from unbraid.core.delivery import Claim
from unbraid.core.errors import InputError, describe
from unbraid.daemon import metrics

_FIRST_WAIT = 1.0
_LONGEST_WAIT = 60.0
#: A connection that lasted this long was a good one, so the backoff starts again.
_STEADY = 60.0
#: How long a connector that is told to stop may take before it is told again.
_LEAVING = 15.0

log = structlog.get_logger()


async def supervise(connector: Connector, sink: Sink) -> None:
    """Retries for ever, unless the very first answer is a refusal: then the settings are wrong.

    A later refusal is more likely the other end's own trouble, such as its services being down.
    """
    metrics.CONNECTED.labels(connector.origin).set_function(lambda: connector.is_connected)
    for counter in (metrics.MESSAGES, metrics.REJECTS, metrics.DISCONNECTS):
        counter.labels(connector.origin)  # so that it shows as 0
    if connector.is_shared:
        return await _keep_trying(connector, sink)
    # Beside the connection, since IRC need not wait for storage.
    claiming = asyncio.create_task(sink.claim(Claim(connector.origin)))
    trying = asyncio.create_task(_keep_trying(connector, sink))
    try:
        await asyncio.wait([claiming, trying], return_when=asyncio.FIRST_EXCEPTION)
    finally:
        trying.cancel()
        await asyncio.wait([trying])
        await asyncio.wait([claiming], timeout=1)  # so that a brief run still links what it heard
        claiming.cancel()
    return (claiming if trying.cancelled() else trying).result()


async def _keep_trying(connector: Connector, sink: Sink) -> None:
    wait = _FIRST_WAIT
    while True:
        started = monotonic()
        try:
            await _run_once(connector, sink)
        except Exception as error:  # even a bug in one connector must not end the others
            if isinstance(error, RefusedError) and not connector.was_accepted:
                raise InputError(f"{connector.origin}: {error}") from None
            if monotonic() - started > _STEADY:
                wait = _FIRST_WAIT
            metrics.DISCONNECTS.labels(connector.origin).inc()
            pause = round(wait * random.uniform(0.5, 1), 1)
            log.warning(
                "disconnected", origin=connector.origin, reason=describe(error), retry_in=pause
            )
            await asyncio.sleep(pause)
            wait = min(2 * wait, _LONGEST_WAIT)


async def _run_once(connector: Connector, sink: Sink) -> None:
    """Libraries swallow cancellations, and leak their own. Only ours ends the supervision."""
    running = asyncio.create_task(connector.run(sink))
    try:
        await asyncio.wait([running])
    except asyncio.CancelledError:
        while not running.done():
            running.cancel()
            await asyncio.wait([running], timeout=_LEAVING)
        await asyncio.gather(running, return_exceptions=True)
        raise
    raise (not running.cancelled() and running.exception()) or ConnectionError("interrupted")
