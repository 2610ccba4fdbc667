"""From Slack's messages and events to ours."""

import hashlib
import json

from unbraid.connectors.slack.api import Api, DeniedError, Json
from unbraid.connectors.slack.posts import name_of, to_message, users_in
from unbraid.core.delivery import DELETED, Delivery, Edit, Reject
from unbraid.core.errors import InputError

_REMEMBERED_NAMES = 50_000
#: An edit can overtake its message. For one this old, in seconds, that is not why we lack it.
_OVERTAKING = 3600


class Translator:
    def __init__(self, origin: str, api: Api) -> None:
        self._origin = origin
        self._api = api
        self._names: dict[str, str] = {}

    async def add_event(self, event: Json, delivery: Delivery) -> None:
        """A `message` event: a new message, a change to one, or a deletion."""
        channel, subtype = event["channel"], event.get("subtype")
        try:
            if subtype == "message_deleted":
                ts = event["deleted_ts"]
                post = (event.get("previous_message") or {}) | {"ts": ts, "subtype": "tombstone"}
            else:
                post = event.get("message", event) if subtype != "thread_broadcast" else event
            if subtype == "message_changed" and "edited" not in post:  # as when an app edits
                post = post | {"edited": {"ts": event["ts"]}}
            recent = float(event["ts"]) - float(post["ts"]) < _OVERTAKING
        except (KeyError, TypeError, ValueError) as error:
            delivery.add(_reject(channel, event, error))
        else:
            await self.add_post(channel, post, delivery, only_edit=not recent)

    async def add_post(
        self, channel: str, post: Json, delivery: Delivery, only_edit: bool = False
    ) -> None:
        """A message as history gives it."""
        try:
            names = {user: await self._name(user) for user in users_in(post)}
            message = to_message(post, channel, self._origin, names)
            if post.get("subtype") == "tombstone":  # what is left of a deleted parent
                delivery.edits.append(Edit(channel, message.id, "", DELETED))
            elif edited := post.get("edited"):
                delivery.edits.append(Edit(channel, message.id, message.text, float(edited["ts"])))
            if not only_edit:
                delivery.add(message)
        except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
            delivery.add(_reject(channel, post, error))

    def forget_names(self) -> None:
        self._names.clear()

    async def _name(self, user: str) -> str:
        """Their id, if Slack will not say."""
        if user not in self._names:
            if len(self._names) >= _REMEMBERED_NAMES:
                self.forget_names()
            try:
                found = (await self._api.call("users.info", user=user)).get("user") or {}
            except DeniedError:
                found = {}
            self._names[user] = name_of({"id": user} | found)
        return self._names[user]


def _reject(channel: str, post: Json, error: Exception) -> Reject:
    payload = json.dumps(post).encode()
    reason = str(error) if isinstance(error, InputError) else f"not a Slack message: {error!r}"
    return Reject(f"{channel} {hashlib.sha256(payload).hexdigest()[:16]}", reason, payload)
