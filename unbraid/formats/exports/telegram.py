"""Reads Telegram Desktop's result.json, which holds either one chat or all of a user's chats."""

from collections.abc import Iterator
from typing import Any

from unbraid.core.errors import InputError
from unbraid.core.message import Message
from unbraid.formats.exports.json_file import JsonFile, Numbered
from unbraid.formats.payload import parse_message

_ACTIONS = {"join_group_by_link": "has joined", "join_group_by_request": "has joined"}
#: The keys that show what a message without text holds, each with a word for it.
_MEDIA = {
    "poll": "poll",
    "contact_information": "contact",
    "location_information": "location",
    "place_name": "location",
    "game_title": "game",
    "invoice_information": "invoice",
    "photo": "photo",
    "file": "file",
    "file_name": "file",
    "media_type": "file",
}


def is_record(record: dict[str, Any]) -> bool:
    if not {"id", "date"} <= record.keys():
        return False
    is_typical = "from" in record and record.get("type") == "message"
    marks = {"date_unixtime", "text_entities", "from_id", "actor", "actor_id"}
    return is_typical or ("text" in record and not marks.isdisjoint(record))


def chats_in(header: dict[str, Any]) -> list[Any]:
    """Return the chats of a whole account's export."""
    groups = (header.get(name) for name in ("chats", "left_chats"))
    lists = (group.get("list") for group in groups if isinstance(group, dict))
    return [chat for chats in lists if isinstance(chats, list) for chat in chats]


def read_chats(chats: list[Any], file: JsonFile) -> Iterator[Message]:
    for number, chat in enumerate(chats):
        if isinstance(chat, dict) and isinstance(records := chat.get("messages", []), list):
            yield from _read_chat(chat, enumerate(records), file)
        else:
            file.skip(number, "a chat has no list of messages")


def read(records: Numbered, file: JsonFile) -> Iterator[Message]:
    return _read_chat(file.header, records, file)


def _read_chat(chat: dict[str, Any], records: Numbered, file: JsonFile) -> Iterator[Message]:
    # In a forum, Telegram marks each message that is not a reply as a reply to its topic.
    topics: set[object] = set()
    clock = file.reading.clock()

    def convert(record: Any) -> Message:
        if record.get("type") == "unsupported":
            raise InputError("Telegram could not export it")
        action, parent = record.get("action"), record.get("reply_to_message_id")
        if action == "topic_created":
            topics.add(record["id"])
        user = record.get("from_id") or record.get("actor_id")
        fields = {
            "channel": chat.get("name") or file.reading.channel,
            "id": record["id"],
            "speaker": record.get("from") or record.get("actor") or user or "unknown",
            "text": _ACTIONS.get(action, action.replace("_", " ")) if action else _text(record),
            # An old export has only the local time.
            "time": record.get("date_unixtime") or clock.read_text(str(record["date"])),
            "kind": "system" if record.get("type") == "service" else "message",
            "reply_to": None if "reply_to_peer_id" in record or parent in topics else parent,
            "origin": f"telegram-{chat.get('id')}",
        }
        return parse_message(fields, account=str(user) if user else None)

    return file.each(records, convert)


def _text(record: Any) -> str:
    pieces = record.get("text") or ""
    text = "".join(
        each if isinstance(each, str) else "@" * (each["type"] == "mention_name") + each["text"]
        for each in (pieces if isinstance(pieces, list) else [pieces])
    )
    return text or record.get("sticker_emoji") or _stand_in(record)


def _stand_in(record: Any) -> str:
    if not (kind := next((word for key, word in _MEDIA.items() if key in record), None)):
        return ""
    contact, path = record.get("contact_information") or {}, record.get("file") or ""
    name = (
        (record.get("poll") or {}).get("question")
        or " ".join(filter(None, map(contact.get, ("first_name", "last_name"))))
        or next(filter(None, map(record.get, ("place_name", "game_title", "file_name"))), None)
        # A file that was not downloaded has a note in brackets in place of its path.
        or ("" if path.startswith("(") else path.rpartition("/")[2])
    )
    kind = record.get("media_type", kind).replace("_", " ")
    return f"[{kind}: {name}]" if name else f"[{kind}]"
