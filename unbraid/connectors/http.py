"""The connector for messages that the HTTP API or the demo submits to the daemon."""

import asyncio

from unbraid.connectors.contract import Connector, Daemon
from unbraid.core.delivery import Claim, Delivery
from unbraid.core.message import Message

ORIGIN = "http"
_RECLAIM_INTERVAL = 5.0
#: The most requests in the inbox. One stays there until it is stored, even if its client gives up.
MAX_QUEUED = 32


class HttpConnector(Connector):
    """Every daemon has one. The lease goes to the last daemon to start or to get a message."""

    origin, is_shared, was_accepted = ORIGIN, True, True

    def __init__(self) -> None:
        self._daemon: Daemon | None = None
        self._running = asyncio.Event()
        self._was_used = False
        self._room = asyncio.Semaphore(MAX_QUEUED)

    async def run(self, daemon: Daemon) -> None:
        await daemon.shards.claim(Claim(ORIGIN))  # to finish any links left by an earlier run
        self._daemon = daemon
        self._running.set()
        while True:
            await asyncio.sleep(_RECLAIM_INTERVAL)
            # Take the lease back, since the daemon that took it may have stopped.
            if self._was_used and not daemon.shards.has_claim():
                self._was_used = False
                await daemon.shards.claim(Claim(ORIGIN))

    async def submit(self, messages: list[Message]) -> None:
        """Return once the messages are stored."""
        await self._running.wait()
        assert self._daemon
        self._was_used = True
        if not self._daemon.shards.has_claim():
            await self._daemon.shards.claim(Claim(ORIGIN))
        await self._room.acquire()
        delivery = Delivery(ORIGIN, messages=messages, has_senders_times=True)
        storing = asyncio.create_task(self._daemon.inbox.put(delivery))
        storing.add_done_callback(lambda _: self._room.release())
        await asyncio.shield(storing)

    def is_connected(self) -> bool:
        return True
