"""Reads Telegram Desktop's result.json, which holds either one chat or all of a user's chats."""

from collections.abc import Iterator
from typing import Any

from unbraid.core.message import Message
from unbraid.formats.payload import parse_message
from unbraid.formats.reading import Reading

_ACTIONS = {"join_group_by_link": "has joined", "join_group_by_request": "has joined"}


def read(document: Any, reading: Reading) -> Iterator[Message]:
    lists = (document[name]["list"] for name in ("chats", "left_chats") if name in document)
    for chat in [document] if "messages" in document else (each for some in lists for each in some):
        yield from _read_chat(chat, reading)


def _read_chat(chat: Any, reading: Reading) -> Iterator[Message]:
    # In a forum, Telegram marks each message that is not a reply as a reply to its topic.
    topics = {each["id"] for each in chat["messages"] if each.get("action") == "topic_created"}
    for record in chat["messages"]:
        if record.get("type") == "unsupported":
            continue
        action, parent = record.get("action"), record.get("reply_to_message_id")
        user = record.get("from_id") or record.get("actor_id")
        fields = {
            "channel": chat.get("name") or reading.channel,
            "id": record["id"],
            "speaker": record.get("from") or record.get("actor") or user or "unknown",
            "text": _ACTIONS.get(action, action.replace("_", " ")) if action else _text(record),
            "time": record.get("date_unixtime") or record["date"],
            "kind": "system" if record.get("type") == "service" else "message",
            "reply_to": None if "reply_to_peer_id" in record or parent in topics else parent,
            "origin": f"telegram-{chat.get('id')}",
        }
        yield parse_message(fields, account=user and str(user))


def _text(record: Any) -> str:
    pieces = record.get("text") or ""
    if isinstance(pieces, str):
        return pieces or record.get("sticker_emoji", "")
    return "".join(
        each if isinstance(each, str) else "@" * (each["type"] == "mention_name") + each["text"]
        for each in pieces
    )
