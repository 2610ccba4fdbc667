"""Turns Slack's messages and events into our messages, edits and rejects."""

import hashlib
import json

from unbraid.connectors.slack.api import Api, DeniedError, Json
from unbraid.core.delivery import LAST_STAMP, Delivery, Edit, Reject
from unbraid.core.errors import InputError
from unbraid.formats.slack_message import name_of, to_message, users_in

_MAX_CACHED_NAMES = 50_000
#: An edit can overtake its message, so it also stores a message that is newer than this (seconds).
_MAX_REORDER_AGE = 3600


class Translator:
    def __init__(self, origin: str, api: Api) -> None:
        self._origin = origin
        self._api = api
        self._names: dict[str, str] = {}

    async def add_event(self, event: Json, delivery: Delivery) -> None:
        """Add a `message` event to the delivery. It may be a new message, an edit or a deletion."""
        channel, subtype = event["channel"], event.get("subtype")
        try:
            if subtype == "message_deleted":
                ts = event["deleted_ts"]
                record = (event.get("previous_message") or {}) | {"ts": ts, "subtype": "tombstone"}
            else:
                record = event.get("message", event) if subtype != "thread_broadcast" else event
            if subtype == "message_changed" and "edited" not in record:  # as when an app edits
                record = record | {"edited": {"ts": event["ts"]}}
            recent = float(event["ts"]) - float(record["ts"]) < _MAX_REORDER_AGE
        except (KeyError, TypeError, ValueError) as error:
            delivery.add(_reject(channel, event, error))
        else:
            await self.add_message(channel, record, delivery, only_edit=not recent)

    async def add_message(
        self, channel: str, record: Json, delivery: Delivery, only_edit: bool = False
    ) -> None:
        """Add a Slack message, in the form that history lists it, to the delivery."""
        try:
            names = {user: await self._name(user) for user in users_in(record)}
            message = to_message(record, channel, self._origin, names)
            if record.get("subtype") == "tombstone":  # a tombstone replaces a deleted message
                delivery.edits.append(Edit(channel, message.id, "", LAST_STAMP))
            elif edited := record.get("edited"):
                delivery.edits.append(Edit(channel, message.id, message.text, float(edited["ts"])))
            if not only_edit:
                delivery.add(message)
        except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
            delivery.add(_reject(channel, record, error))

    def forget_name(self, user: str) -> None:
        self._names.pop(user, None)

    async def _name(self, user: str) -> str:
        """Return a user's display name, or their id if Slack refuses the lookup."""
        if user not in self._names:
            if len(self._names) >= _MAX_CACHED_NAMES:
                self._names.clear()
            try:
                found = (await self._api.call("users.info", user=user)).get("user") or {}
            except DeniedError:
                found = {}
            self._names[user] = name_of({"id": user} | found)
        return self._names[user]


def _reject(channel: str, record: Json, error: Exception) -> Reject:
    payload = json.dumps(record).encode()
    reason = str(error) if isinstance(error, InputError) else f"not a Slack message: {error!r}"
    return Reject(f"{channel} {hashlib.sha256(payload).hexdigest()[:16]}", reason, payload)
