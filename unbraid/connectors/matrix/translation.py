"""Turns a room's events into our messages, edits and rejects, and picks out the bot's commands."""

import json
from datetime import UTC, datetime
from time import time

from unbraid.connectors.contract import StoredChat
from unbraid.connectors.matrix import MatrixSettings
from unbraid.connectors.matrix.api import Api, DeniedError, Json
from unbraid.connectors.matrix.memory import remember
from unbraid.core.command import Command, parse_command
from unbraid.core.delivery import LAST_STAMP, Delivery, Edit, Reject
from unbraid.core.errors import InputError
from unbraid.core.message import Message
from unbraid.formats.matrix_message import is_message, is_redacted, replaced_id, to_message
from unbraid.formats.payload import storable

#: A homeserver does not validate the content of an event, so reading one can raise any of these.
MALFORMED = (AttributeError, LookupError, OverflowError, TypeError, ValueError)


def command_in(event: Json, prefix: str, in_private: bool) -> Command | None:
    """A command needs its prefix, except in private. Bots send notices, which are not commands."""
    try:
        if not prefix or event["content"]["msgtype"] != "m.text" or not is_message(event):
            return None
        message = to_message(event, "any", "")
    except MALFORMED:
        return None
    if message.kind == "message" and (in_private or message.text.startswith(prefix)):
        return parse_command(message.text.removeprefix(prefix))
    return None


class Translator:
    def __init__(
        self, settings: MatrixSettings, api: Api, stored: StoredChat, edited: dict[str, str]
    ) -> None:
        self._origin, self._prefix = settings.origin, settings.command_prefix
        self._api, self._stored, self._edited = api, stored, edited

    async def translate(self, room: str, events: list[Json]) -> Delivery:
        delivery = Delivery(self._origin)
        for event in events:
            try:
                await self._add(room, event, delivery)
            except MALFORMED as error:
                known = isinstance(error, InputError)
                reason = str(error) if known else f"not a Matrix event: {error!r}"
                place = storable(f"{room} {event.get('event_id')}")
                delivery.add(Reject(place, reason, json.dumps(event).encode()))
        return delivery

    async def _add(self, room: str, event: Json, delivery: Delivery) -> None:
        if event["type"] == "m.room.redaction":
            await self._redact(room, event, delivery)
        elif target := replaced_id(event):
            await self._edit(room, _id(target), event, delivery)
        elif event["type"] == "m.reaction" or command_in(event, self._prefix, in_private=False):
            return
        elif is_message(event):
            delivery.add(message := self._message(room, event))
            if is_redacted(event):  # Its edits are still in the history, and must not restore it.
                delivery.edits.append(Edit(room, message.id, "", LAST_STAMP))

    async def _edit(self, room: str, target: str, event: Json, delivery: Delivery) -> None:
        """A homeserver relays anyone's edit. The specification has clients check the sender."""
        found = await self._stored.between(room, target, target)
        original = next((each for each in [*found, *delivery.messages] if each.id == target), None)
        content = event["content"].get("m.new_content")
        if not (original and content) or original.kind == "system":
            return
        edit = self._message(room, event, content)
        if edit.kind != "system" and edit.account == original.account:
            delivery.edits.append(Edit(room, target, edit.text, edit.time.timestamp()))
            remember(self._edited, edit.id, target)

    async def _redact(self, room: str, event: Json, delivery: Delivery) -> None:
        # Room version 11 moved `redacts` into the content.
        if not (target := event.get("redacts") or event["content"].get("redacts")):
            return
        # The entry stays, since a lost connection can make us read this redaction again.
        if not (edited := self._edited.get(_id(target))):
            delivery.edits.append(Edit(room, target, "", LAST_STAMP))
            return
        try:  # An edit was withdrawn, so the message goes back to the text that it had before.
            original = await self._api.event(room, edited)
        except DeniedError:
            return
        if original:
            last = original.get("unsigned", {}).get("m.relations", {}).get("m.replace", {})
            text = self._message(room, original, last.get("content", {}).get("m.new_content")).text
            stamp = min(event["origin_server_ts"] / 1000, time())
            delivery.edits.append(Edit(room, edited, text, stamp))

    def _message(self, room: str, event: Json, new_content: Json | None = None) -> Message:
        return to_message(event, room, self._origin, new_content, datetime.now(UTC))


def _id(value: object) -> str:
    if not isinstance(value, str) or value != storable(value):
        raise InputError("it refers to something that is not an event's id")
    return value
