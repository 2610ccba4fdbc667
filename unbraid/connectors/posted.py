"""Messages that are handed to the daemon: by its HTTP API, or by the demo."""

import asyncio

from unbraid.connectors.contract import Sink
from unbraid.core.delivery import Claim, Delivery
from unbraid.core.message import Message

ORIGIN = "http"


class PostedConnector:
    """Daemons that share a database all have one. The last to be posted to decides its channels."""

    origin, is_shared, was_accepted, is_connected = ORIGIN, True, True, True

    def __init__(self) -> None:
        self._sink: Sink | None = None
        self._running = asyncio.Event()

    async def run(self, sink: Sink) -> None:
        await sink.claim(Claim(ORIGIN))  # for what was left waiting
        self._sink = sink
        self._running.set()
        await asyncio.Future()

    async def post(self, messages: list[Message]) -> None:
        """Returns once they are stored."""
        await self._running.wait()
        assert self._sink
        if not self._sink.has_claim():
            await self._sink.claim(Claim(ORIGIN))
        await self._sink.put(Delivery(ORIGIN, messages=messages))

    async def check(self) -> str:
        return "takes posted messages"

    def is_listening(self, channel: str) -> bool:
        return True
