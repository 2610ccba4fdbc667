"""Answers the slash command and the message shortcut. Only the asker sees an answer."""

import asyncio
import html
import re
from datetime import UTC, datetime

import aiohttp
import structlog
from slack_sdk.webhook.async_client import AsyncWebhookClient

from unbraid.connectors.contract import APOLOGY, Answer
from unbraid.connectors.slack.api import Api, DeniedError, Json
from unbraid.core.command import PRIVACY_VERBS, Command, ReplyStyle, Request, parse_command
from unbraid.core.message import fold

MAX_WAITING = 40
_MAX_LINE = 400
_CHANNEL_LINK = re.compile(r"<#(\w+)(?:\|[^>]*)?>")

log = structlog.get_logger()


def as_text(lines: list[str]) -> str:
    """Escaped, and sent with `mrkdwn` off, quoted chat cannot notify anyone or look like a link."""
    cut = (line[:_MAX_LINE] + "…" * (len(line) > _MAX_LINE) for line in lines)
    return html.escape("\n".join(cut), quote=False)


class CommandHandler:
    """Slack needs an acknowledgement within 3 s, so the answer goes later, to `response_url`."""

    def __init__(self, origin: str, api: Api, answer: Answer) -> None:
        self._origin, self._api, self._answer = origin, api, answer
        self._waiting: set[asyncio.Task[None]] = set()

    def submit(self, body: Json) -> bool:
        """Start to answer a command. Return False if too many are already waiting."""
        if len(self._waiting) >= MAX_WAITING:
            return False
        self._waiting.add(task := asyncio.create_task(self._serve(body)))
        task.add_done_callback(self._waiting.discard)
        return True

    async def _serve(self, body: Json) -> None:
        try:
            lines = await self._answer(await self._request(body))
        except OSError as error:
            log.warning("cannot answer", origin=self._origin, reason=str(error))
            lines = [APOLOGY]
        reply = {"response_type": "ephemeral", "replace_original": False, "unfurl_links": False}
        reply |= {"text": as_text(lines), "mrkdwn": False}
        try:
            await AsyncWebhookClient(body["response_url"]).send_dict(reply)
        except (aiohttp.ClientError, TimeoutError) as error:  # its text can hold the secret URL
            log.warning("cannot answer", origin=self._origin, reason=type(error).__name__)

    async def _request(self, body: Json) -> Request:
        if "command" in body:
            text = html.unescape(_CHANNEL_LINK.sub(r"#\1", body.get("text", "")))
            command = parse_command(text.removeprefix("!")) or Command("help")
            user, here, message_id = body["user_id"], body["channel_id"], None
        else:
            command = Command("thread")
            user, here = body["user"]["id"], body["channel"]["id"]
            message_id = body["message"]["ts"]
        channels = {}
        if command.verb not in ("help", *PRIVACY_VERBS):
            channels = await self._allowed_channels(user, command.channel or f"#{here}")
        if not channels and (search := command.as_plain_search()):
            command, channels = search, await self._allowed_channels(user, f"#{here}")
        style = ReplyStyle(f"{body.get('command', '/unbraid')} ", rows=10, page=30)
        now = datetime.now(UTC)
        return Request(command, self._origin, channels, user, user, now, style, message_id)

    async def _allowed_channels(self, user: str, wanted: str) -> dict[str, str]:
        """Check membership each time: people leave, and outsiders can preview a public channel."""
        for channel, title in (await self._api.channels()).items():
            if fold(wanted) in (fold(f"#{channel}"), fold(title)):
                pages = self._api.pages("conversations.members", "members", channel=channel)
                try:
                    async for members in pages:
                        if user in members:
                            return {channel: title}
                except DeniedError as error:
                    log.warning("cannot list members", channel=channel, reason=str(error))
        return {}
