"""Answers the bot's commands. Matrix has no hidden replies, so an answer goes to a direct chat."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from functools import partial
from time import time

import structlog

from unbraid.connectors.contract import Answer
from unbraid.connectors.matrix import MatrixSettings
from unbraid.connectors.matrix.api import Api, DeniedError, Json
from unbraid.connectors.matrix.rooms import Room, Rooms
from unbraid.connectors.matrix.translation import MALFORMED, command_in
from unbraid.core.command import PRIVACY_VERBS, Command, ReplyStyle, Request
from unbraid.core.errors import describe
from unbraid.core.message import UNPRINTABLE, Message
from unbraid.formats.matrix_message import speaker_of, to_message

#: How many commands and invitations may wait, per user and in total. Any more are dropped.
MAX_PER_USER, MAX_TOTAL = 3, 40
#: A privacy command should be confirmed even when the bot is busy, so it has these higher limits.
_URGENT_LIMITS = MAX_PER_USER + 1, 1000
#: A command that is older than this many seconds when it arrives is not run.
MAX_AGE = 300
_MAX_LINE = 400

log = structlog.get_logger()


def as_notice(lines: list[str]) -> Json:
    """With no HTML body and an empty `m.mentions`, quoted chat has no markup and calls nobody."""
    clean = (UNPRINTABLE.sub(" ", line) for line in lines)
    body = "\n".join(line[:_MAX_LINE] + "…" * (len(line) > _MAX_LINE) for line in clean)
    return {"msgtype": "m.notice", "body": body, "m.mentions": {}}


class CommandHandler:
    """Each answer has its own task, so that a rate limit on sending does not delay reading."""

    def __init__(
        self, settings: MatrixSettings, api: Api, our_user: str, rooms: Rooms, answer: Answer
    ) -> None:
        self._origin, self._prefix = settings.origin, settings.command_prefix
        self._api, self._our_user, self._rooms, self._answer = api, our_user, rooms, answer
        self._tasks: set[asyncio.Task[None]] = set()
        self._waiting: Counter[str] = Counter()
        self._sending = asyncio.Lock()  # Otherwise two answers could each create a room.

    def take(self, room_id: str, events: list[Json]) -> None:
        """Start to answer the commands among a room's new events, except the privacy commands."""
        for event in events:
            command = command_in(event, self._prefix, room_id not in self._rooms.wanted)
            if not command or command.verb in PRIVACY_VERBS:
                continue
            if time() - event["origin_server_ts"] / 1000 < MAX_AGE:
                said = to_message(event, room_id, self._origin)
                self._start(event["sender"], partial(self._serve, command, said))

    def confirm(self, user: str, lines: list[str], direct_room: str | None) -> None:
        """Start to send the answer to a privacy command that has been run."""
        self._start(user, partial(self._send, user, lines, direct_room), is_urgent=True)

    def consider_invitation(self, room_id: str, events: list[Json]) -> None:
        """Accept a direct chat, or decline it if it is encrypted. Ignore other invitations."""
        is_encrypted = any(each.get("type") == "m.room.encryption" for each in events)
        respond = self._api.leave if is_encrypted else self._api.join
        for event in events:
            try:
                ours = event["state_key"] == self._our_user and event["content"]["is_direct"]
                if ours and self._prefix:
                    self._start(event["sender"], partial(respond, room_id))
            except MALFORMED:
                continue

    def tell(self, asked: Message, lines: list[str]) -> None:
        """Send lines that answer no command. Like an answer, they go only to a present member."""
        user, room = asked.account or "", self._rooms.joined.get(asked.channel)

        async def send() -> None:
            if room and await self._is_member(user, room):
                await self._send(user, lines)

        if user and self._prefix:
            self._start(user, send)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _start(
        self, user: str, job: Callable[[], Awaitable[None]], is_urgent: bool = False
    ) -> None:
        async def run() -> None:
            try:
                await job()
            except Exception as error:
                log.warning("cannot answer", origin=self._origin, reason=describe(error))
            finally:
                self._waiting -= Counter([user])

        per_user, total = _URGENT_LIMITS if is_urgent else (MAX_PER_USER, MAX_TOTAL)
        if user != self._our_user and self._waiting[user] < per_user and len(self._tasks) < total:
            self._waiting[user] += 1
            self._tasks.add(task := asyncio.create_task(run()))
            task.add_done_callback(self._tasks.discard)

    async def _serve(self, command: Command, said: Message) -> None:
        user, here = said.account or "", self._rooms.joined.get(said.channel)
        if not here and not await self.is_private(said.channel, user):
            return
        channels = {}
        if command.verb != "help":
            channels = await self._allowed_channels(user, command.channel, here)
        if not channels and (search := command.as_plain_search()):
            command, channels = search, await self._allowed_channels(user, None, here)
        # Sent as a reply, a bare `thread` asks for the conversation of the message replied to.
        is_about_parent = here and command == Command("thread")
        about = said.reply_to if is_about_parent else None
        style, now = ReplyStyle(self._prefix, rows=10, page=30), datetime.now(UTC)
        who = speaker_of(user), user
        lines = await self._answer(
            Request(command, self._origin, channels, *who, now, style, about)
        )
        await self._send(user, lines, None if here else said.channel)

    async def _allowed_channels(
        self, user: str, named: str | None, here: Room | None
    ) -> dict[str, str]:
        """Return the rooms that a command may read: only those that the asker is in now."""
        rooms = [here] if here and not named else list(self._rooms.joined.values())
        wanted = [room for room in rooms if not named or room.is_called(named)]
        return {room.id: room.title for room in wanted if await self._is_member(user, room)}

    async def _is_member(self, user: str, room: Room) -> bool:
        return (await self._api.state(room.id, "m.room.member", user)).get("membership") == "join"

    async def is_private(self, room_id: str, user: str) -> bool:
        if room_id in self._rooms.wanted:
            return False
        try:
            if await self._api.members(room_id) != {self._our_user, user}:
                return False
            visibility = await self._api.state(room_id, "m.room.history_visibility")
            rule = await self._api.state(room_id, "m.room.join_rules")
        except DeniedError:
            return False
        is_open = visibility.get("history_visibility") == "world_readable"
        return rule.get("join_rule") == "invite" and not is_open

    async def _send(self, user: str, lines: list[str], room_id: str | None = None) -> None:
        async with self._sending:
            await self._api.send(room_id or await self._direct_room(user), as_notice(lines))

    async def _direct_room(self, user: str) -> str:
        """The homeserver keeps the list of direct chats, so a restart makes no second one."""
        rooms = await self._api.direct_rooms(self._our_user)
        for room_id in rooms.get(user, []):
            if await self.is_private(room_id, user):
                return str(room_id)
        created = await self._api.create_direct_room(user)
        await self._api.set_direct_rooms(self._our_user, rooms | {user: [created]})
        return created
