"""Turns one of a Matrix room's events, live or from an export, into a `Message`."""

import re
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

from unbraid.core.message import Kind, Message
from unbraid.formats.clock import EPOCH
from unbraid.formats.payload import parse_message

_POLLS = ("m.poll.start", "org.matrix.msc3381.poll.start")
_SPOKEN = ("m.room.message", "m.sticker", *_POLLS)
_MEMBERSHIP = {
    "join": "has joined",
    "leave": "has left",
    "ban": "was kicked",
    "invite": "was invited",
}
#: Replies from older clients start with a quotation of their parent, which names its sender.
_FALLBACK = re.compile(r"\A> (?:\* )?<@[^\s>]+>.*\n(?:>.*\n)*+\n?")

Event = Mapping[str, Any]


def replaced_id(event: Event) -> str | None:
    """Return the id of the event that this one edits, if it is an edit."""
    relation = _relation(event)
    return relation["event_id"] if relation.get("rel_type") == "m.replace" else None


def is_message(event: Event) -> bool:
    """Edits and reactions change another message, and are not messages themselves."""
    return _relation(event).get("rel_type") not in ("m.replace", "m.annotation")


def is_redacted(event: Event) -> bool:
    return "redacted_because" in (event.get("unsigned") or {})


def is_undecrypted(event: Event) -> bool:
    """Element exports an event that it could not decrypt as a message with an error as its text."""
    kind = (event.get("content") or {}).get("msgtype")
    return event["type"] == "m.room.encrypted" or kind == "m.bad.encrypted"


def speaker_of(user: str) -> str:
    """Return the name in a user id, such as `ana` in `@ana:example.org`."""
    return user.removeprefix("@").partition(":")[0]


def to_message(
    event: Event,
    channel: str,
    origin: str,
    new_content: Event | None = None,
    latest: datetime | None = None,
) -> Message:
    """`new_content` is that of an edit. A time after `latest` is clamped to it."""
    relation = _relation(event)
    content = (not is_redacted(event) and new_content) or event.get("content") or {}
    root = relation.get("event_id") if relation.get("rel_type") == "m.thread" else None
    replied = relation.get("m.in_reply_to") or {}
    # In a native thread, clients set m.in_reply_to even if the user replied to nothing.
    chosen = {} if relation.get("is_falling_back") else replied
    kind, text = _kind_and_text(event, content)
    user = event.get("state_key") or event["sender"]
    fields = {
        "channel": channel,
        "id": event["event_id"],
        "speaker": speaker_of(user),
        "text": _FALLBACK.sub("", text) if replied else text,
        "time": EPOCH + timedelta(milliseconds=event["origin_server_ts"]),
        "kind": kind,
        "reply_to": chosen.get("event_id") or root,
        "in_thread": root is not None,
    }
    return parse_message(fields, origin, latest=latest, account=user)


def _relation(event: Event) -> Any:
    return (event.get("content") or {}).get("m.relates_to") or {}


def _kind_and_text(event: Event, content: Event) -> tuple[Kind, str]:
    if is_undecrypted(event):
        return "system", "sent an encrypted message"
    # The state key of a state event can name another user, who must not seem to have spoken.
    if event["type"] in _SPOKEN and not event.get("state_key"):
        kind: Kind = "action" if content.get("msgtype") == "m.emote" else "message"
        return kind, content.get("body") or _stand_in(event["type"], content)
    membership = content.get("membership", "")
    before = (event.get("unsigned") or {}).get("prev_content") or {}
    if membership == before.get("membership") == "join":
        return "system", f"is now shown as {content.get('displayname')}"
    return "system", _MEMBERSHIP.get(membership) or f"changed {event['type']}"


def _stand_in(event_type: str, content: Event) -> str:
    """Describe a message that has no body. A redacted one has no content, and stays empty."""
    if event_type in _POLLS and content:
        question = (content.get("m.poll") or content.get(event_type) or {}).get("question") or {}
        text = question.get("m.text") or question.get("org.matrix.msc1767.text")
        text = text[0]["body"] if isinstance(text, list) else text or question.get("body")
        return f"[poll: {text}]" if text else "[poll]"
    if name := content.get("filename"):
        return f"[file: {name}]"
    if content.keys() & {"url", "file", "geo_uri"}:
        return f"[{content.get('msgtype', event_type).removeprefix('m.')}]"
    return ""
