"""Streams changes as server-sent events. Nothing is queued, so a slow client delays no other."""

import asyncio
import json
from collections.abc import AsyncIterator
from enum import StrEnum
from math import inf
from time import monotonic

from sse_starlette import ServerSentEvent
from starlette.concurrency import run_in_threadpool

from unbraid.core.errors import StorageError
from unbraid.storage.changes import Cursor, latest
from unbraid.web.reader import Json, Reader
from unbraid.web.redaction import redacted
from unbraid.web.schemas import Message

MAX_STREAMS = 100
_BATCH, _POLL_INTERVAL = 500, 0.1
#: A read-only server may be public, so it ends a stream after this many events or seconds.
MAX_READ_ONLY_EVENTS, MAX_READ_ONLY_SECONDS = 1000, 600.0


class Subject(StrEnum):
    MESSAGES = "messages"
    THREADS = "threads"
    ALL = "all"


class Events:
    def __init__(self, reader: Reader) -> None:
        self.streams = 0
        self.is_closing = False
        self._reader = reader
        self._latest, self._polled = 0, 0.0

    async def stream(
        self, cursor: Cursor, origin: str | None, channel: str | None, of: Subject, follow: bool
    ) -> AsyncIterator[bytes]:
        """Ends on a storage error, a limit or shutdown. The client resumes from its last id."""
        left, end = inf, inf
        if self._reader.is_read_only:
            left, end = MAX_READ_ONLY_EVENTS, monotonic() + MAX_READ_ONLY_SECONDS

        def is_open() -> bool:
            return not self.is_closing and left > 0 and monotonic() < end

        self.streams += 1
        try:
            yield ServerSentEvent(retry=1000, sep="\n").encode()
            newest = await run_in_threadpool(latest, self._reader.database)
            while is_open():
                page = await run_in_threadpool(self._page, cursor, origin, channel, of)
                if page:
                    cursor, left = page[-1][0], left - sum(bool(event) for _, event in page)
                    yield b"".join(event for _, event in page)
                if len(page) == _BATCH:
                    continue
                if not follow:
                    return
                # Skip to `newest`, since any changes left before it belong to other channels.
                cursor = Cursor(max(newest, cursor.change))
                while (newest := await self._poll()) <= cursor.change and is_open():
                    pass
        except StorageError:
            return
        finally:
            self.streams -= 1

    def _page(
        self, cursor: Cursor, origin: str | None, channel: str | None, of: Subject
    ) -> list[tuple[Cursor, bytes]]:
        # A commit between the two queries must not put the cursor past what the first one missed.
        newest, page = latest(self._reader.database), []
        if of is not Subject.THREADS:
            for place, message in self._reader.changed_messages(cursor, origin, channel, _BATCH):
                fields = Message.model_validate(message).model_dump(mode="json")
                page.append((place, self._encode(place, fields)))
        if of is not Subject.MESSAGES:
            for place, event in self._reader.events(cursor, origin, channel, _BATCH):
                page.append((place, self._encode(place, event, event["event"]) if event else b""))
        return sorted(each for each in page if each[0].change <= newest)[:_BATCH]

    async def _poll(self) -> int:
        """Return the latest change number. All waiting streams share one query for it."""
        await asyncio.sleep(_POLL_INTERVAL)
        if monotonic() - self._polled >= _POLL_INTERVAL:
            self._polled = monotonic()
            self._latest = await run_in_threadpool(latest, self._reader.database)
        return self._latest

    def _encode(self, cursor: Cursor, fields: Json, name: str | None = None) -> bytes:
        # The JSON is ASCII, since some clients treat characters such as U+2028 as line breaks.
        data = json.dumps(redacted(fields) if self._reader.is_read_only else fields)
        place = f"{cursor.change}.{cursor.seq}"
        return ServerSentEvent(data, event=name, id=place, sep="\n").encode()
