"""Turns Discord's messages into ours, with the nicknames that an export would show."""

import json
import re
from datetime import datetime

from msgspec.structs import replace

from unbraid.connectors.discord.api import Api, DeniedError, Json
from unbraid.core.command import PRIVACY_VERBS, Command, parse_command
from unbraid.core.delivery import Delivery, Edit, Reject
from unbraid.core.errors import InputError
from unbraid.core.message import Message
from unbraid.formats.exports.discord import parts_of, to_message

PREFIX = "!"
#: A message of this type stands inside a thread for the message from which the thread began.
_THREAD_STARTER = 21
_CHANNEL_LINK = re.compile(r"^(\w+\s+)<#(\d+)>")
_MAX_CACHED_NAMES = 50_000


def command_in(record: Json, needs_prefix: bool = True) -> Command | None:
    """Return the command that a message gives, if a person wrote it."""
    text, author = record.get("content") or "", record.get("author")
    if not author or author.get("bot") or (needs_prefix and not text.startswith(PREFIX)):
        return None
    # Discord turns "#help" into a link. Its brackets keep the id from being read as a number.
    return parse_command(_CHANNEL_LINK.sub(r"\1#<\2>", text.removeprefix(PREFIX)))


def is_privacy_command(record: Json, needs_prefix: bool = True) -> bool:
    command = command_in(record, needs_prefix)
    return command is not None and command.verb in PRIVACY_VERBS


class Translator:
    def __init__(self, origin: str, api: Api) -> None:
        self._origin, self._api = origin, api
        #: Each user's nickname, if any, by server and user.
        self._nicknames: dict[tuple[str, str], str | None] = {}

    async def add(
        self, record: Json, server: str, channel: str, delivery: Delivery, only_edit: bool = False
    ) -> None:
        """Add a message of the channel, or of one of its threads, to the delivery."""
        try:
            if record.get("type") == _THREAD_STARTER:
                return
            message = await self._message(record, server, channel)
            if edited := record.get("edited_timestamp"):
                stamp = datetime.fromisoformat(edited).timestamp()
                delivery.edits.append(Edit(channel, message.id, message.text, stamp))
            if not (only_edit or command_in(record)):
                delivery.add(message)
        except (AttributeError, KeyError, TypeError, ValueError, InputError) as error:
            is_plain = isinstance(error, InputError)
            reason = str(error) if is_plain else f"not a Discord message: {error!r}"
            place = f"{channel} {record['id']}"
            delivery.add(Reject(place, reason, json.dumps(record).encode()))

    async def _message(self, record: Json, server: str, channel: str) -> Message:
        author = record["author"] | {
            "member": {} if "webhook_id" in record else record.get("member")
        }
        mentions = [user for part in parts_of(record) for user in part.get("mentions") or ()]
        named = {
            "author": await self._user(author, server),
            "mentions": [await self._user(each, server) for each in mentions],
        }
        message = to_message(record | named, channel, self._origin)
        # A thread has the id of the message that began it, as has the first post in a forum.
        if (thread := record["channel_id"]) in (channel, message.id):
            return message
        answers_starter = (record.get("referenced_message") or {}).get("type") == _THREAD_STARTER
        parent = thread if answers_starter else message.reply_to or thread
        return replace(message, reply_to=parent, in_thread=True)

    async def _user(self, user: Json, server: str) -> Json:
        """Events state a user's nickname, but history does not, so there it is looked up."""
        key, member = (server, user["id"]), user.get("member")
        if len(self._nicknames) >= _MAX_CACHED_NAMES:
            self._nicknames.clear()
        if member is None and key not in self._nicknames:
            path = "/guilds/{guild_id}/members/{user_id}"
            try:
                member = await self._api.call("GET", path, guild_id=server, user_id=user["id"])
            except DeniedError:  # The user has left the server.
                member = {}
        if member is not None:
            self._nicknames[key] = member.get("nick")
        nickname = self._nicknames[key] or user.get("global_name")
        return {"id": user["id"], "name": user["username"], "nickname": nickname}
