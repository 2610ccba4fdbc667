"""One Socket Mode connection, through Bolt."""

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
    """An event is acknowledged when `on_event` returns, and not if it raises."""
    url = (await app.call("apps.connections.open"))["url"]

    async def authorise() -> AuthorizeResult:  # Bolt's own asks Slack, and so reorders events
        return AuthorizeResult(enterprise_id=None, team_id=team, bot_token=bot.client.token)

    async def take(event: Json) -> None:
        await on_event(event)

    async def obey(ack: AsyncAck, body: Json) -> None:
        await ack("" if on_command(body) else "I am too busy just now. Please try again later.")

    async def give_up(*_: Any, **__: Any) -> None:
        on_lost()

    bolt = AsyncApp(
        client=bot.client,
        authorize=authorise,
        process_before_response=True,  # or it would acknowledge first
        ignoring_self_events_enabled=False,  # history holds them too
    )
    for kind in ("message", "user_change"):
        bolt.event(kind)(take)
    bolt.command(re.compile(".*"))(obey)  # by whatever name the workspace gave it
    bolt.message_shortcut("show_conversation")(obey)
    handler = AsyncSocketModeHandler(bolt, app.client.token)
    handler.client.wss_uri = url
    # The client would reconnect by itself, and we would never know to catch up.
    handler.client.connect_to_new_endpoint = give_up  # type: ignore[method-assign]
    try:
        try:
            await asyncio.wait_for(handler.client.connect(), _CONNECT_TIMEOUT)  # type: ignore[no-untyped-call]
        except TimeoutError:
            raise ConnectionError("cannot open the Socket Mode connection") from None
        yield
    finally:
        await handler.client.close()  # type: ignore[no-untyped-call]
