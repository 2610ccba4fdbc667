"""Reads the JSON that DiscordChatExporter writes."""

import re
from collections.abc import Iterator
from typing import Any

from unbraid.core.message import Message
from unbraid.formats.payload import parse_message
from unbraid.formats.reading import Reading

#: Types 20 and 23 are replies to commands. The exporter has no names for them.
_SPOKEN = ("Default", "Reply", "20", "23")
_EVENTS = {"GuildMemberJoin": "has joined"}
_MENTION = re.compile(r"<@!?(\d+)>")


def read(document: Any, reading: Reading) -> Iterator[Message]:
    channel = document["channel"]
    for record in document["messages"]:
        yield to_message(record, f"#{channel['name']}", f"discord-{channel['id']}")


def to_message(record: Any, channel: str, origin: str) -> Message:
    """Read one exported message. The live connector uses this too, so that the two agree."""
    kind, reference = str(record.get("type", "Default")), record.get("reference") or {}
    # Forwards and thread starters also have a reference, but they are not replies.
    is_reply = kind == "Reply" and reference.get("type") != "Forward"
    fields = {
        "channel": channel,
        "id": record["id"],
        "speaker": _name(record["author"]),
        "text": _EVENTS.get(kind) or _text(record),
        "time": record["timestamp"],
        "kind": "message" if kind in _SPOKEN else "system",
        "reply_to": reference.get("messageId") if is_reply else None,
        "origin": origin,
    }
    return parse_message(fields, account=str(record["author"].get("id", "")) or None)


def _name(user: Any) -> str:
    """Prefer the nickname, since that is what mentions show."""
    return str(user.get("nickname") or user["name"])


def _text(record: Any) -> str:
    names = {str(user["id"]): _name(user) for user in record.get("mentions") or ()}
    text = _MENTION.sub(lambda tag: "@" + names.get(tag[1], tag[1]), record.get("content") or "")
    return text or " ".join(each.get("fileName", "") for each in record.get("attachments") or ())
