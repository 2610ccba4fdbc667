"""The routes under /api/v1."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import Annotated, Any, TypeAlias

from anyio import from_thread
from fastapi import APIRouter, Depends, Header, HTTPException, Path, Query, Request, Response
from msgspec.structs import replace
from pydantic import AfterValidator
from sse_starlette import EventSourceResponse
from starlette.concurrency import run_in_threadpool

from unbraid.connectors.http import ORIGIN
from unbraid.core.errors import InputError
from unbraid.core.message import MAX_NAME, ChannelKey, Message, as_utc
from unbraid.formats.payload import PAYLOAD_SCHEMA, parse_live
from unbraid.storage.changes import Cursor
from unbraid.storage.marks import Mark
from unbraid.storage.search import MAX_CHARACTERS
from unbraid.threads.period import Period
from unbraid.web import schemas
from unbraid.web.events import MAX_STREAMS, Events, Subject
from unbraid.web.reader import Json, Reader
from unbraid.web.schemas import MAX_NUMBER

Submit = Callable[[list[Message]], Awaitable[None]]

MAX_POSTED, MAX_SIMILAR = 1000, 4000
_STORE_TIMEOUT = 30.0
#: A read-only server drops an event stream whose client has not read for this many seconds.
_READ_ONLY_SEND_TIMEOUT = 30.0
_NAME = Query(max_length=MAX_NAME, pattern=r"^[^\x00]*$")
_CURSOR = r"^[0-9]{1,15}(\.[0-9]{1,15})?$"
_Number = Annotated[int, Path(ge=1, le=MAX_NUMBER, description="The number of any message.")]
_Before = Annotated[int | None, Query(ge=1, le=MAX_NUMBER)]
_After = Annotated[int | None, Query(ge=0, le=MAX_NUMBER)]
_Time = Annotated[datetime | None, AfterValidator(lambda time: time and as_utc(time))]
_MessageLimit = Annotated[int, Query(ge=1, le=1000)]
_ThreadLimit = Annotated[int, Query(ge=1, le=100)]
# OpenAPI for the bodies that FastAPI does not parse or write itself.
_BODY = {"oneOf": [PAYLOAD_SCHEMA, {"type": "array", "items": PAYLOAD_SCHEMA}]}
_POST = {"requestBody": {"required": True, "content": {"application/json": {"schema": _BODY}}}}
_EVENT_STREAM: dict[str, Any] = {"content": {"text/event-stream": {}}}
_FAILURES: dict[int | str, dict[str, Any]] = {
    status: {"model": schemas.Failure} for status in (422, "4XX", 503)
}


def router(reader: Reader, events: Events, submit: Submit | None) -> APIRouter:
    api = APIRouter(prefix="/api/v1", responses=_FAILURES)

    def channel_key(
        channel: Annotated[str, _NAME], origin: Annotated[str | None, _NAME] = None
    ) -> ChannelKey:
        return reader.key(channel, origin)

    def channel_keys(
        channel: Annotated[str | None, _NAME] = None, origin: Annotated[str | None, _NAME] = None
    ) -> list[ChannelKey] | None:
        return reader.keys(channel, origin)

    InChannel: TypeAlias = Annotated[ChannelKey, Depends(channel_key)]
    InChannels: TypeAlias = Annotated[list[ChannelKey] | None, Depends(channel_keys)]

    @api.get("/channels", response_model=schemas.Channels)
    def list_channels() -> Json:
        return reader.channels()

    @api.get("/messages", response_model=schemas.Messages)
    def list_messages(
        key: InChannel,
        limit: _MessageLimit = 100,
        before: _Before = None,
        after: _After = None,
        since: datetime | None = None,
    ) -> Json:
        """List the last `limit` messages, oldest first. With `after` or `since`, list the first."""
        return reader.messages(key, limit, before, after, since)

    @api.post("/messages", status_code=202, response_model=schemas.Accepted, openapi_extra=_POST)
    async def post_messages(request: Request) -> Json:
        """Store one message or a list, all or none. A message that is sent again is ignored."""
        if submit is None:
            raise HTTPException(405, "only `unbraid run` accepts messages", {"Allow": "GET"})
        if request.headers.get("content-type", "").partition(";")[0].strip() != "application/json":
            raise HTTPException(415, "send Content-Type: application/json")
        messages = await run_in_threadpool(_parse, await request.body())
        try:
            await asyncio.wait_for(submit(messages), _STORE_TIMEOUT)
        except TimeoutError:
            raise HTTPException(503, "storage is unavailable or slow; try again") from None
        return {"accepted": len(messages)}

    @api.get("/messages/{number}", response_model=schemas.Message)
    def get_message(number: _Number) -> Json:
        return reader.message(number)

    @api.put("/messages/{number}/parent", response_model=schemas.Corrected)
    def correct(number: _Number, correction: schemas.Correction, request: Request) -> Json:
        """Give a message another earlier parent, or none. Its descendants move with it."""

        def refuse_if_cancelled() -> None:
            if from_thread.run(request.is_disconnected):
                raise InputError("the client has gone")

        expected = [correction.if_parent] if "if_parent" in correction.model_fields_set else []
        return reader.correct(number, correction.parent, expected, refuse_if_cancelled)

    @api.get("/threads", response_model=schemas.Threads)
    def list_threads(key: InChannel, limit: _ThreadLimit = 20, before: _Before = None) -> Json:
        """List the channel's conversations, the most recently active first."""
        return reader.threads(key, limit, before)

    @api.get("/threads/{number}", response_model=schemas.WholeThread)
    def get_thread(
        number: _Number, limit: _MessageLimit = 1000, after: _After = None, before: _Before = None
    ) -> Json:
        """Return the thread that this message is in now, so the URL survives any correction."""
        return reader.thread(number, limit, after or 0, before)

    @api.get("/questions", response_model=schemas.Questions)
    def list_open_questions(
        key: InChannel, since: _Time = None, limit: _MessageLimit = 1000, after: _After = None
    ) -> Json:
        """List open questions, oldest first: those `since` a time, or of the last `open_hours`."""
        return reader.questions(key, since, limit, after or 0)

    @api.put("/threads/{number}/status", response_model=schemas.Thread)
    def mark(number: _Number, mark: schemas.Mark) -> Json:
        """Set the status or the answer of this message's question. It overrides the model."""
        return reader.mark(number, Mark(mark.status, mark.answer))

    @api.delete("/threads/{number}/status", response_model=schemas.Thread)
    def unmark(number: _Number) -> Json:
        """Let the model judge this message's question again."""
        return reader.mark(number, None)

    @api.get("/stats", response_model=schemas.Stats)
    def get_stats(
        keys: InChannels, by: Period = Period.ALL, since: _Time = None, until: _Time = None
    ) -> Json:
        """Give statistics for each period of one channel, or of all."""
        return reader.stats(keys, by, since, until)

    @api.get("/search", response_model=schemas.Hits)
    def search(
        keys: InChannels,
        q: Annotated[str, Query(max_length=MAX_CHARACTERS)],
        limit: _ThreadLimit = 20,
        before: _Before = None,
    ) -> Json:
        """Find threads in which one message has all the words. A later page may repeat a thread."""
        return reader.search(keys, q, limit, before)

    @api.get("/similar", response_model=schemas.SimilarThreads)
    def similar(
        keys: InChannels,
        q: Annotated[str, Query(max_length=MAX_SIMILAR)],
        limit: _ThreadLimit = 5,
        before: _Before = None,
    ) -> Json:
        """List the threads that ask the same as `q`, best first, from one channel or from all."""
        return reader.similar(keys, q, limit, before)

    @api.get("/changes", response_model=schemas.Changes)
    def list_changes(
        origin: Annotated[str | None, _NAME] = None,
        channel: Annotated[str | None, _NAME] = None,
        cursor: _After = None,
    ) -> Json:
        """Say what has changed since a cursor, for a client that shows chat and asks again."""
        return reader.changes(cursor, origin, channel)

    @api.get("/events", response_class=Response, responses={200: _EVENT_STREAM})
    def stream_events(
        origin: Annotated[str | None, _NAME] = None,
        channel: Annotated[str | None, _NAME] = None,
        cursor: Annotated[str | None, Query(pattern=_CURSOR)] = None,
        last_event_id: Annotated[str | None, Header(pattern=_CURSOR)] = None,
        follow: bool = True,
        of: Subject = Subject.MESSAGES,
    ) -> EventSourceResponse:
        """Stream changed Messages, events `of` threads, or all: from now, or a cursor (0: all)."""
        if events.streams >= MAX_STREAMS:
            raise HTTPException(429, f"there are {MAX_STREAMS} streams already")
        now = reader.cursor()
        start = Cursor(*map(int, (last_event_id or cursor or now).split(".")))
        if start.change > int(now):
            raise HTTPException(409, "that cursor is from another database, or predates a restore")
        channel = channel and reader.stored_name(channel, origin)
        stream = events.stream(start, origin, channel, of, follow)
        patience = _READ_ONLY_SEND_TIMEOUT if reader.is_read_only else None
        return EventSourceResponse(stream, sep="\n", send_timeout=patience)

    return api


def _parse(body: bytes) -> list[Message]:
    try:
        loaded = json.loads(body)
    except (ValueError, RecursionError):
        raise InputError("the body is not JSON, or is too deeply nested") from None
    if len(payloads := loaded if isinstance(loaded, list) else [loaded]) > MAX_POSTED:
        raise InputError(f"send at most {MAX_POSTED:,} messages at once")
    messages = []
    for number, payload in enumerate(payloads, 1):
        try:
            if not isinstance(payload, dict):
                raise InputError("not a JSON object")
            message = parse_live(payload, ORIGIN)
        except InputError as error:
            raise InputError(f"message {number}: {error}") from None
        messages.append(replace(message, origin=ORIGIN))
    return messages
