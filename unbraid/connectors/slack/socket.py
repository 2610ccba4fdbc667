"""Opens one Socket Mode connection, with Slack's Bolt library."""

import asyncio
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any

from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncAck, AsyncApp
from slack_bolt.authorization import AuthorizeResult
from slack_bolt.response import BoltResponse

from unbraid.connectors.slack.api import Api, Json

_CONNECT_TIMEOUT = 30.0


@asynccontextmanager
async def listening(
    bot: Api,
    app: Api,
    team: str | None,
    on_event: Callable[[Json], Awaitable[None]],
    on_command: Callable[[Json], bool],
    on_lost: Callable[[], None],
    on_missing: Callable[[str], None],
) -> AsyncIterator[None]:
    """Connect. An event is acknowledged when `on_event` returns, and not if it raises.

    `on_missing` gets the reason whenever Slack reveals that some events will not reach us.
    """
    url = (await app.call("apps.connections.open"))["url"]

    async def authorise() -> AuthorizeResult:  # Bolt's default calls Slack, which reorders events
        return AuthorizeResult(enterprise_id=None, team_id=team, bot_token=bot.client.token)

    async def handle_command(ack: AsyncAck, body: Json) -> None:
        await ack("" if on_command(body) else "I am too busy just now. Please try again later.")

    async def report_lost(*_: Any, **__: Any) -> None:
        on_lost()

    async def handle_rate_limit(
        body: Json, next_: Callable[[], Awaitable[BoltResponse]]
    ) -> BoltResponse:
        if body.get("type") != "app_rate_limited":  # it has no inner event for a listener to match
            return await next_()
        on_missing("Slack has limited or disabled the app's events")
        return BoltResponse(status=200)

    async def handle_hello(_: object, frame: Json, __: object) -> None:
        if frame.get("type") == "hello" and frame.get("num_connections", 1) > 1:
            on_missing("another connection shares the app's events; give each daemon its own app")

    bolt = AsyncApp(
        client=bot.client,
        authorize=authorise,
        process_before_response=True,  # by default, Bolt acknowledges before the handler runs
        ignoring_self_events_enabled=False,  # history includes the app's own messages too
    )
    bolt.use(handle_rate_limit)
    for kind in ("message", "user_change"):
        bolt.event(kind)(on_event)
    bolt.command(re.compile(".*"))(handle_command)  # a workspace can give the command any name
    bolt.message_shortcut("show_conversation")(handle_command)
    handler = AsyncSocketModeHandler(bolt, app.client.token)
    handler.client.wss_uri = url
    handler.client.message_listeners.append(handle_hello)
    # If the client reconnected by itself, the connector would not know that it must catch up.
    handler.client.connect_to_new_endpoint = report_lost  # type: ignore[method-assign]
    try:
        try:
            await asyncio.wait_for(handler.client.connect(), _CONNECT_TIMEOUT)  # type: ignore[no-untyped-call]
        except TimeoutError:
            raise ConnectionError("cannot open the Socket Mode connection") from None
        yield
    finally:
        await handler.client.close()  # type: ignore[no-untyped-call]
