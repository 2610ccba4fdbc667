"""Reads Element's JSON export of a Matrix room."""

import re
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from unbraid.core.message import Kind, Message
from unbraid.formats.clock import EPOCH
from unbraid.formats.payload import parse_message
from unbraid.formats.reading import Reading, fingerprint

_SPOKEN = ("m.room.message", "m.room.encrypted", "m.sticker")
_MEMBERSHIP = {
    "join": "has joined",
    "leave": "has left",
    "ban": "was kicked",
    "invite": "was invited",
}
#: Replies from older clients start with a quotation of their parent.
_QUOTE = re.compile(r"\A(?:>.*\n)+\n")


def read(document: Any, reading: Reading) -> Iterator[Message]:
    events = document["messages"]
    edits = {
        (_relation(each)["event_id"], each["sender"]): each["content"].get("m.new_content")
        for each in events
        if _relation(each).get("rel_type") == "m.replace"
    }
    for event in events:
        relation = _relation(event)
        if relation.get("rel_type") in ("m.replace", "m.annotation"):
            continue
        content = edits.get((event["event_id"], event["sender"])) or event.get("content") or {}
        root = relation.get("event_id") if relation.get("rel_type") == "m.thread" else None
        # In a native thread, clients set m.in_reply_to even if the user replied to nothing.
        chosen = {} if relation.get("is_falling_back") else relation.get("m.in_reply_to") or {}
        kind, text = _kind_and_text(event, content)
        user = event.get("state_key") or event["sender"]
        fields = {
            "channel": document.get("room_name") or reading.channel,
            "id": event["event_id"],
            "speaker": user.removeprefix("@").partition(":")[0],
            "text": _QUOTE.sub("", text) if chosen else text,
            "time": EPOCH + timedelta(milliseconds=event["origin_server_ts"]),
            "kind": kind,
            "reply_to": chosen.get("event_id") or root,
            "in_thread": root is not None,
        }
        origin = f"matrix-{fingerprint(event.get('room_id'))}"
        yield parse_message(fields, origin, account=user)


def _relation(event: Any) -> Any:
    return (event.get("content") or {}).get("m.relates_to") or {}


def _kind_and_text(event: Any, content: Any) -> tuple[Kind, str]:
    if event["type"] in _SPOKEN:
        kind: Kind = "action" if content.get("msgtype") == "m.emote" else "message"
        return kind, content.get("body", "")
    membership = content.get("membership")
    before = (event.get("unsigned") or {}).get("prev_content") or {}
    if membership == before.get("membership") == "join":
        return "system", f"is now shown as {content.get('displayname')}"
    return "system", _MEMBERSHIP.get(membership) or f"changed {event['type']}"
