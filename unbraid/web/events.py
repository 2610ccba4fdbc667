"""Changes as server-sent events. Each reader has only a cursor, so a slow one holds up nobody."""

import asyncio
import json
from collections.abc import AsyncIterator
from time import monotonic

from sse_starlette import ServerSentEvent
from starlette.concurrency import run_in_threadpool

from unbraid.core.errors import StorageError
from unbraid.storage.changes import Cursor, latest
from unbraid.web.reader import Json, Reader
from unbraid.web.schemas import Message

MAX_STREAMS = 100
_PAGE, _POLL = 500, 0.1


class Events:
    def __init__(self, reader: Reader) -> None:
        self.streams = 0
        self.is_closing = False
        self._reader = reader
        self._latest, self._polled = 0, 0.0

    async def stream(
        self, cursor: Cursor, origin: str | None, channel: str | None, follow: bool
    ) -> AsyncIterator[bytes]:
        """It ends if storage goes away, or we do. The reader then resumes from its last id."""
        self.streams += 1
        try:
            yield ServerSentEvent(retry=1000, sep="\n").encode()
            newest = await run_in_threadpool(latest, self._reader.database)
            while not self.is_closing:
                page = await run_in_threadpool(self._reader.changes, cursor, origin, channel, _PAGE)
                if page:
                    cursor = page[-1][0]
                    yield b"".join(_event(*each) for each in page)
                if len(page) == _PAGE:
                    continue
                if not follow:
                    return
                # All up to `newest` has been looked at, though it was other channels'.
                cursor = Cursor(max(newest, cursor.change))
                while (newest := await self._poll()) <= cursor.change and not self.is_closing:
                    pass
        except StorageError:
            return
        finally:
            self.streams -= 1

    async def _poll(self) -> int:
        """One query serves all who are waiting."""
        await asyncio.sleep(_POLL)
        if monotonic() - self._polled >= _POLL:
            self._polled = monotonic()
            self._latest = await run_in_threadpool(latest, self._reader.database)
        return self._latest


def _event(cursor: Cursor, message: Json) -> bytes:
    # In ASCII, as some readers take U+2028 and its like for the end of a line.
    data = json.dumps(Message.model_validate(message).model_dump(mode="json"))
    return ServerSentEvent(data, id=f"{cursor.change}.{cursor.seq}", sep="\n").encode()
