"""Discord's REST API and gateway, through discord.py, which obeys rate limits and resumes."""

import json
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager
from datetime import datetime
from typing import Any
from urllib.parse import urlsplit

import aiohttp
import discord
from discord.gateway import DiscordWebSocket
from discord.http import Route

from unbraid.connectors.contract import RefusedError
from unbraid.connectors.discord import DiscordSettings

Json = dict[str, Any]

#: The types of channel that are announcement threads or public threads. A private thread is 12.
PUBLIC_THREADS = (10, 11)
#: This is not one of Discord's events. It says that the library is trying to resume the session.
DISCONNECTED = "DISCONNECTED"
_NO_INTENT = (
    "the bot lacks the Message Content intent; turn it on in Discord's Developer Portal, "
    "under Bot, Privileged Gateway Intents"
)
#: Discord resets the token of a bot that uses up its daily sessions, so these few are left.
_SPARE_SESSIONS = 5
_PAGE_SIZE = 100

Channel = discord.abc.GuildChannel


class DeniedError(RefusedError):
    """Discord refused this one request, although the token is valid."""


class NotFoundError(DeniedError):
    """What was asked for has been deleted, or never existed."""


class NoHistoryError(DeniedError):
    """The bot sees a channel, and so hears its new messages, but may not read its history."""


class Api(discord.Client):
    def __init__(self, settings: DiscordSettings) -> None:
        intents = discord.Intents(guilds=True, messages=True, message_content=True)
        super().__init__(intents=intents, max_messages=None, enable_debug_events=True)
        self._settings = settings
        self._on_event: Callable[[str, Json], None] = lambda *_: None
        self._gateway_url = ""
        # The library keeps both of Discord's addresses in globals, which connectors would share.
        # Every request and every socket passes through these two methods.
        self._request, self._open_socket = self.http.request, self.http.ws_connect
        self.http.request = self._request_at_api_url  # type: ignore[method-assign]
        self.http.ws_connect = self._open_socket_at_gateway  # type: ignore[method-assign]

    @asynccontextmanager
    async def logged_in(self, token: str) -> AsyncIterator[None]:
        """Test the token and the intent. This does not connect to the gateway."""
        async with self:
            with self._plain_errors():
                await self.login(token)
            flags = self.application_flags
            if not (flags.gateway_message_content or flags.gateway_message_content_limited):
                raise RefusedError(_NO_INTENT)
            yield

    async def listen(self, on_event: Callable[[str, Json], None]) -> None:
        """Pass on each event's name and JSON, in order, until the connection is lost for good."""
        await self._find_gateway()
        self._on_event = on_event
        with self._plain_errors():
            try:
                await self.connect(reconnect=False)  # It still resumes a session by itself.
            finally:
                if self.ws:  # This also ends the thread that sends heartbeats.
                    await self.ws.close(code=1000)
        raise ConnectionError("the gateway closed the connection")

    async def before_identify_hook(self, shard_id: int | None, *, initial: bool = False) -> None:
        if not initial:  # The library is about to replace a lost session.
            await self._find_gateway()
        await super().before_identify_hook(shard_id, initial=initial)

    def dispatch(self, event: str, /, *args: Any, **kwargs: Any) -> None:
        if event == "disconnect":
            self._on_event(DISCONNECTED, {})
        elif event == "socket_raw_receive" and (frame := json.loads(args[0])).get("t"):
            self._on_event(frame["t"], frame.get("d") or {})

    async def call(
        self,
        method: str,
        path: str,
        query: Json | None = None,
        body: Json | None = None,
        **ids: str,
    ) -> Any:
        """The library groups rate limits by `path`, so give its ids apart, as `{channel_id}`."""
        arguments: Json = {"params": query} | ({"json": body} if body else {})
        with self._plain_errors():
            return await self.http.request(Route(method, path, **dict[str, Any](ids)), **arguments)

    async def describe(self, channel: str) -> Json:
        found: Json = await self.call("GET", "/channels/{channel_id}", channel_id=channel)
        return found

    async def history(self, channel: str, after: int) -> AsyncIterator[Json]:
        """Yield the messages of a channel or a thread whose ids are above `after`, newest first."""
        query: Json = {"limit": _PAGE_SIZE}
        while True:
            page = await self.call(
                "GET", "/channels/{channel_id}/messages", query, channel_id=channel
            )
            for record in page:
                if int(record["id"]) <= after:
                    return
                yield record
            if len(page) < _PAGE_SIZE:
                return
            query["before"] = page[-1]["id"]

    async def threads(self, channel: Channel, after: int) -> list[str]:
        """Return the ids of a channel's public threads that have had a message since `after`."""
        if not isinstance(channel, discord.TextChannel | discord.ForumChannel):
            return []
        active, guild = "/guilds/{guild_id}/threads/active", str(channel.guild.id)
        found = (await self.call("GET", active, guild_id=guild))["threads"]
        path = "/channels/{channel_id}/threads/archived/public"
        query: Json = {"limit": _PAGE_SIZE}
        while True:  # The most recently archived come first.
            page = await self.call("GET", path, query, channel_id=str(channel.id))
            found += page["threads"]
            if not (page["has_more"] and page["threads"]):
                break
            query["before"] = page["threads"][-1]["thread_metadata"]["archive_timestamp"]
            if datetime.fromisoformat(query["before"]) < discord.utils.snowflake_time(after):
                break
        # A thread that was reopened meanwhile is in neither list, and would be taken for deleted.
        found += (await self.call("GET", active, guild_id=guild))["threads"]
        return [
            each["id"]
            for each in found
            if each["type"] in PUBLIC_THREADS
            and each["parent_id"] == str(channel.id)
            and int(each.get("last_message_id") or each["id"]) > after
        ]

    async def readable(self, channel: str) -> Channel:
        """Return a channel if the bot may read its history, and otherwise raise DeniedError.

        Without that permission Discord gives an empty history, as if all of it had been deleted.
        """
        try:
            found = await self.describe(channel)
        except DeniedError as error:
            raise DeniedError(
                f"the bot cannot see channel {channel} ({error}); check the id, that the bot is "
                "on that server, and that it has the permission View Channel"
            ) from None
        if "guild_id" not in found or "thread_metadata" in found or found["type"] == 4:
            raise DeniedError(f"{channel} is a thread, a category or a DM; list a channel instead")
        assert self.user
        for each in await self.readable_by(self.user.id, found["guild_id"], [channel]):
            return each
        raise NoHistoryError(
            f"the bot cannot read #{found['name']} ({channel}); give it the permissions "
            "View Channel and Read Message History"
        )

    async def readable_by(self, user: int, server: str, channels: Iterable[str]) -> list[Channel]:
        """Return those of a server's channels whose history a user may read. Nothing is cached."""
        with self._plain_errors():
            try:
                guild = await self.fetch_guild(int(server), with_counts=False)
                member = await guild.fetch_member(user)
            except (discord.NotFound, discord.Forbidden):
                return []
            wanted = set(channels)
            found = [each for each in await guild.fetch_channels() if str(each.id) in wanted]
        needed = discord.Permissions(view_channel=True, read_message_history=True)
        return [each for each in found if each.permissions_for(member) >= needed]

    async def _find_gateway(self) -> None:
        gateway = await self.call("GET", "/gateway/bot")
        if gateway["session_start_limit"]["remaining"] <= _SPARE_SESSIONS:
            raise ConnectionError("the bot has nearly used up its sessions for the day")
        self._gateway_url = gateway["url"]

    async def _request_at_api_url(self, route: Route, **arguments: Any) -> Any:
        route.url = self._settings.api_url.rstrip("/") + route.url.removeprefix(Route.BASE)
        return await self._request(route, **arguments)

    async def _open_socket_at_gateway(self, url: str, **arguments: Any) -> Any:
        """Replace the library's built-in gateway with the one that the API names."""
        if (parts := urlsplit(url)).hostname == DiscordWebSocket.DEFAULT_GATEWAY.host:
            url = urlsplit(self._gateway_url)._replace(query=parts.query).geturl()
        return await self._open_socket(url, **arguments)

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        bad_token = RefusedError(f"Discord refused the token in {self._settings.token_env}")
        try:
            yield
        except discord.LoginFailure:
            raise bad_token from None
        except (discord.Forbidden, discord.NotFound) as error:
            kind = NotFoundError if isinstance(error, discord.NotFound) else DeniedError
            raise kind(f"HTTP {error.status}: {error.text[:100]!r}") from None
        except discord.HTTPException as error:
            failed = ConnectionError(f"Discord answered HTTP {error.status}")
            raise bad_token if error.status == 401 else failed from None
        except discord.ConnectionClosed as error:
            reasons = {4004: bad_token, 4014: RefusedError(_NO_INTENT)}
            closed = ConnectionError(f"the gateway closed the connection with code {error.code}")
            raise reasons.get(error.code, closed) from None
        except (aiohttp.ClientError, discord.DiscordException, TimeoutError) as error:
            raise ConnectionError(str(error) or "no answer from Discord") from None
