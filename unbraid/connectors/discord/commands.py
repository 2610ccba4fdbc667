"""Answers the bot's commands in direct messages, so that only the asker sees an answer."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping
from datetime import UTC, datetime
from functools import partial

import structlog

from unbraid.connectors.contract import APOLOGY, Answer
from unbraid.connectors.discord.api import Api, Json
from unbraid.connectors.discord.translation import PREFIX, command_in, is_privacy_command
from unbraid.core.command import Command, ReplyStyle, Request
from unbraid.core.message import fold

MAX_WAITING, MAX_WAITING_PER_USER = 40, 3
#: A privacy command never waits. Only its confirmation does, within these higher limits.
_CONFIRMATION_LIMITS = 1000, MAX_WAITING_PER_USER + 2
_STYLE = ReplyStyle(PREFIX, rows=10, page=20)
_MAX_LINE = 400
#: Discord allows 2,000 characters. This is in UTF-16 code units, and leaves room for the fences.
_MAX_BLOCK = 1990
_SUPPRESS_EMBEDS = 1 << 2

log = structlog.get_logger()


def as_blocks(lines: list[str]) -> list[str]:
    """Pack lines into code blocks, in which quoted chat is not a link, a mention or Markdown."""
    blocks: list[str] = []
    for line in lines:
        # A zero-width space after each backtick keeps chat from ending the block.
        text = line[:_MAX_LINE].replace("`", "`\u200b") + "…" * (len(line) > _MAX_LINE) + "\n"
        if blocks and len((blocks[-1] + text).encode("utf-16-le", "replace")) <= 2 * _MAX_BLOCK:
            blocks[-1] += text
        else:
            blocks.append(text)
    return [f"```\n{block}```" for block in blocks]


async def send_privately(api: Api, user: str, lines: list[str]) -> None:
    private = await api.call("POST", "/users/@me/channels", body={"recipient_id": user})
    for block in as_blocks(lines):
        body = {"content": block, "allowed_mentions": {"parse": []}, "flags": _SUPPRESS_EMBEDS}
        await api.call(
            "POST", "/channels/{channel_id}/messages", body=body, channel_id=private["id"]
        )


class CommandHandler:
    def __init__(self, origin: str, api: Api, answer: Answer, servers: Mapping[str, str]) -> None:
        """`servers` gives the server of each channel that is recorded."""
        self._origin, self._api, self._answer, self._servers = origin, api, answer, servers
        self._waiting: dict[asyncio.Task[None], str] = {}
        self._lock = asyncio.Lock()  # One at a time, so that answers come in the order of asking.
        #: The ids of the privacy commands that have run, by user. History and an event may both
        #: bring the same one.
        self._privacy_ids: defaultdict[str, set[int]] = defaultdict(set)

    async def submit(self, record: Json, here: str | None) -> None:
        """Start to answer a message. `here` is None for a direct message.

        A privacy command has taken effect when this returns, however many others are waiting.
        """
        if record["author"].get("bot"):
            return
        command, user = command_in(record, needs_prefix=False), record["author"]["id"]
        command = command or Command("help")
        if is_privacy_command(record, needs_prefix=False):
            await self._run_privacy_command(command, user, int(record["id"]))
            return
        replied_to = (record.get("message_reference") or {}).get("message_id")
        is_pointing = here and command == Command("thread")
        job = partial(self._serve, command, user, here, replied_to if is_pointing else None)
        self._enqueue(job, user, MAX_WAITING, MAX_WAITING_PER_USER)

    def close(self) -> None:
        for task in self._waiting:
            task.cancel()

    async def _run_privacy_command(self, command: Command, user: str, number: int) -> None:
        done = self._privacy_ids[user]
        # History may bring an old `optin` late, and that must not undo a newer `forgetme`.
        if number in done or (command.verb == "optin" and number < max(done, default=0)):
            return
        done.add(number)
        request = Request(command, self._origin, {}, user, user, datetime.now(UTC), _STYLE)
        lines = await self._answer(request)
        self._enqueue(partial(send_privately, self._api, user, lines), user, *_CONFIRMATION_LIMITS)

    def _enqueue(
        self, job: Callable[[], Awaitable[None]], user: str, total: int, per_user: int
    ) -> None:
        async def run() -> None:
            async with self._lock:
                try:
                    await job()
                except OSError as error:  # as when the user takes no direct messages
                    log.warning("cannot answer", origin=self._origin, reason=str(error))

        users = list(self._waiting.values())
        if len(users) >= total or users.count(user) >= per_user:
            log.warning("cannot answer", origin=self._origin, reason="too many commands wait")
            return
        self._waiting[task := asyncio.create_task(run())] = user
        task.add_done_callback(self._waiting.pop)

    async def _serve(
        self, command: Command, user: str, here: str | None, message_id: str | None
    ) -> None:
        try:
            channels = {}
            if command.verb != "help":
                channels = await self._allowed_channels(user, command.channel, here)
            if not channels and (search := command.as_plain_search()):
                command, channels = search, await self._allowed_channels(user, None, here)
            now = datetime.now(UTC)
            lines = await self._answer(
                Request(command, self._origin, channels, user, user, now, _STYLE, message_id)
            )
        except OSError as error:
            log.warning("cannot answer", origin=self._origin, reason=str(error))
            lines = [APOLOGY]
        await send_privately(self._api, user, lines)

    async def _allowed_channels(
        self, user: str, wanted: str | None, here: str | None
    ) -> dict[str, str]:
        """Ask Discord each time, since people leave and lose roles."""
        by_server = defaultdict(list)
        for channel, server in self._servers.items():
            if wanted or here in (None, channel):
                by_server[server].append(channel)
        return {
            str(each.id): f"#{each.name}"
            for server, channels in by_server.items()
            for each in await self._api.readable_by(int(user), server, channels)
            if wanted is None or fold(wanted) in (f"#<{each.id}>", fold(f"#{each.name}"))
        }
