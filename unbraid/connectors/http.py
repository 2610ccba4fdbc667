"""Messages that are handed to the daemon: by its HTTP API, or by the demo."""

import asyncio

from unbraid.connectors.contract import Connector, Daemon
from unbraid.core.delivery import Claim, Delivery
from unbraid.core.message import Message

ORIGIN = "http"
RECLAIM_AFTER = 5.0


class HttpConnector(Connector):
    """Daemons that share a database all have one. The last to start or be posted to decides."""

    origin, is_shared, was_accepted = ORIGIN, True, True

    def __init__(self) -> None:
        self._daemon: Daemon | None = None
        self._running = asyncio.Event()
        self._was_used = False

    async def run(self, daemon: Daemon) -> None:
        await daemon.shards.claim(Claim(ORIGIN))  # for what was left waiting
        self._daemon = daemon
        self._running.set()
        while True:
            await asyncio.sleep(RECLAIM_AFTER)
            if self._was_used and not daemon.shards.has_claim():  # the newcomer may have gone again
                self._was_used = False
                await daemon.shards.claim(Claim(ORIGIN))

    async def submit(self, messages: list[Message]) -> None:
        """Returns once they are stored."""
        await self._running.wait()
        assert self._daemon
        self._was_used = True
        if not self._daemon.shards.has_claim():
            await self._daemon.shards.claim(Claim(ORIGIN))
        await self._daemon.inbox.put(Delivery(ORIGIN, messages=messages))

    def is_connected(self) -> bool:
        return True
