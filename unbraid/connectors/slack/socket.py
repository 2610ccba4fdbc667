"""Opens one Socket Mode connection, with Slack's Bolt library."""

import asyncio
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any

from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncAck, AsyncApp
from slack_bolt.authorization import AuthorizeResult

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
) -> AsyncIterator[None]:
    """Connect. An event is acknowledged when `on_event` returns, and not if it raises."""
    url = (await app.call("apps.connections.open"))["url"]

    async def authorise() -> AuthorizeResult:  # Bolt's default calls Slack, which reorders events
        return AuthorizeResult(enterprise_id=None, team_id=team, bot_token=bot.client.token)

    async def handle_command(ack: AsyncAck, body: Json) -> None:
        await ack("" if on_command(body) else "I am too busy just now. Please try again later.")

    async def report_lost(*_: Any, **__: Any) -> None:
        on_lost()

    bolt = AsyncApp(
        client=bot.client,
        authorize=authorise,
        process_before_response=True,  # by default, Bolt acknowledges before the handler runs
        ignoring_self_events_enabled=False,  # history includes the app's own messages too
    )
    for kind in ("message", "user_change"):
        bolt.event(kind)(on_event)
    bolt.command(re.compile(".*"))(handle_command)  # a workspace can give the command any name
    bolt.message_shortcut("show_conversation")(handle_command)
    handler = AsyncSocketModeHandler(bolt, app.client.token)
    handler.client.wss_uri = url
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
