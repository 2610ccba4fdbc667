"""From Slack's messages and events to ours."""

import hashlib
import json
import re
from dataclasses import replace
from datetime import UTC, datetime

from unbraid.connectors.payload import parse_message, storable
from unbraid.connectors.slack.api import Api, DeniedError, Json
from unbraid.core.delivery import DELETED, Delivery, Edit, Reject
from unbraid.core.errors import InputError
from unbraid.core.message import MAX_NAME, Message

# https://docs.slack.dev/messaging/formatting-message-text
_MARKUP = re.compile(r"<([^<>|]*)(?:\|([^<>]*))?>")
_USER = re.compile(r"<@(\w+)[|>]")
_SYSTEM = re.compile(r"(?:channel|group)_\w+|(?:un)?pinned_item|bot_(?:add|remove)|huddle_thread")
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
            message = await self._message(channel, post)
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

    async def _message(self, channel: str, post: Json) -> Message:
        ts, subtype = post["ts"], post.get("subtype") or ""
        if user := post.get("user"):
            speaker = await self._name(user)
        else:
            speaker = post.get("username") or post.get("bot_id") or ""
        text = post.get("text") or (post.get("attachments") or [{}])[0].get("fallback") or ""
        kind = "action" if subtype == "me_message" else "message"
        if _SYSTEM.fullmatch(subtype):
            kind, text = "system", text.removeprefix(f"<@{user}> ")
        parent = None if post.get("thread_ts") == ts else post.get("thread_ts")
        fields = {
            "channel": channel,
            "id": ts,
            "speaker": speaker,
            "text": "" if subtype == "tombstone" else await self._plain(text),
            "time": ts,
            "kind": kind,
            "reply_to": parent,
            "in_thread": parent is not None and subtype != "thread_broadcast",
        }
        message = parse_message(fields, self._origin, latest=datetime.now(UTC))
        return replace(message, account=storable(str(user))[:MAX_NAME] if user else None)

    async def _plain(self, text: str) -> str:
        names = {user: await self._name(user) for user in _USER.findall(text)}

        def unmark(markup: re.Match[str]) -> str:
            target, label = markup.groups()
            if target.startswith("@"):
                return "@" + names.get(target[1:], target[1:]).replace("&", "&amp;")
            if target.startswith("#"):
                return f"#{label}" if label else target
            if target.startswith("!"):
                return label or f"@{target[1:]}"
            return (
                f"{label} ({target})" if label and not target.endswith(label) else label or target
            )

        unmarked = _MARKUP.sub(unmark, text)
        return unmarked.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")

    async def _name(self, user: str) -> str:
        """What the channel sees them called; their id, if Slack will not say."""
        if user not in self._names:
            if len(self._names) >= _REMEMBERED_NAMES:
                self.forget_names()
            try:
                found = (await self._api.call("users.info", user=user)).get("user") or {}
            except DeniedError:
                found = {}
            profile = found.get("profile") or {}
            name = profile.get("display_name") or profile.get("real_name") or found.get("name")
            self._names[user] = storable(name or user)[:MAX_NAME]
        return self._names[user]


def _reject(channel: str, post: Json, error: Exception) -> Reject:
    payload = json.dumps(post).encode()
    reason = str(error) if isinstance(error, InputError) else f"not a Slack message: {error!r}"
    return Reject(f"{channel} {hashlib.sha256(payload).hexdigest()[:16]}", reason, payload)
