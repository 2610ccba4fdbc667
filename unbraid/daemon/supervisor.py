"""Keeps a connector connected."""

import asyncio
import random
from time import monotonic

import structlog

from unbraid.connectors.contract import Connector, RefusedError, Sink
from unbraid.core.errors import InputError

_FIRST_WAIT = 1.0
_LONGEST_WAIT = 60.0
#: A connection that lasted this long was a good one, so the backoff starts again.
_STEADY = 60.0

log = structlog.get_logger()


async def supervise(connector: Connector, sink: Sink) -> None:
    """Retries for ever, unless the very first answer is a refusal: then the settings are wrong.

    A later refusal is more likely the other end's own trouble, such as its services being down.
    """
    wait = _FIRST_WAIT
    while True:
        started = monotonic()
        try:
            await connector.run(sink)
        except OSError as error:
            if isinstance(error, RefusedError) and not connector.was_accepted:
                raise InputError(f"{connector.origin}: {error}") from None
            if monotonic() - started > _STEADY:
                wait = _FIRST_WAIT
            pause = round(wait * random.uniform(0.5, 1), 1)
            log.warning("disconnected", origin=connector.origin, reason=str(error), retry_in=pause)
            await asyncio.sleep(pause)
            wait = min(2 * wait, _LONGEST_WAIT)
