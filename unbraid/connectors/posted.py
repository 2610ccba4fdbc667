"""Messages that are handed to the daemon: by its HTTP API, or by the demo."""

import asyncio

from unbraid.connectors.contract import Sink
from unbraid.core.delivery import Claim, Delivery
from unbraid.core.message import Message

ORIGIN = "http"
RECLAIM_AFTER = 5.0


class PostedConnector:
    """Daemons that share a database all have one. The last to start or be posted to decides."""

    origin, is_shared, was_accepted, is_connected = ORIGIN, True, True, True

    def __init__(self) -> None:
        self._sink: Sink | None = None
        self._running = asyncio.Event()
        self._has_posts = False

    async def run(self, sink: Sink) -> None:
        await sink.claim(Claim(ORIGIN))  # for what was left waiting
        self._sink = sink
        self._running.set()
        while True:
            await asyncio.sleep(RECLAIM_AFTER)
            if self._has_posts and not sink.has_claim():  # the newcomer may have gone again
                self._has_posts = False
                await sink.claim(Claim(ORIGIN))

    async def post(self, messages: list[Message]) -> None:
        """Returns once they are stored."""
        await self._running.wait()
        assert self._sink
        self._has_posts = True
        if not self._sink.has_claim():
            await self._sink.claim(Claim(ORIGIN))
        await self._sink.put(Delivery(ORIGIN, messages=messages))

    async def check(self) -> str:
        return "takes posted messages"

    def is_listening(self, channel: str) -> bool:
        return True
