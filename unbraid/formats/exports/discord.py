"""Reads Discord's messages, as DiscordChatExporter writes them or as the API returns them."""

import re
from collections.abc import Iterable
from typing import Any

from unbraid.core.message import MAX_TEXT, Message
from unbraid.formats.exports.json_file import JsonFile, Numbered, oldest_first
from unbraid.formats.payload import parse_message

#: The API has numbers for the types, as has an exporter that is older than the type.
_TYPE_NAMES = {"0": "Default", "7": "GuildMemberJoin", "19": "Reply"}
#: Types 20 and 23 are replies to commands.
_SPOKEN = ("Default", "Reply", "20", "23", "ChatInputCommand", "ContextMenuCommand")
_EVENTS = {"GuildMemberJoin": "has joined"}
_FORWARD = ("Forward", 1)
_MENTION = re.compile(r"<@!?(\d+)>")
_EMOJI = re.compile(r"<a?(:\w+:)\d+>")


def is_record(record: dict[str, Any]) -> bool:
    marks = record.keys() & {"timestampEdited", "isPinned", "edited_timestamp", "mention_everyone"}
    return bool(marks) and isinstance(record.get("author"), dict)


def read(records: Numbered, file: JsonFile) -> Iterable[Message]:
    def convert(record: Any) -> Message:
        if channel := file.header.get("channel"):
            return to_message(record, f"#{channel['name']}", f"discord-{channel['id']}")
        return to_message(record, file.reading.channel, f"discord-{record.get('channel_id')}")

    messages = file.each(records, convert)
    return messages if "channel" in file.header else oldest_first(messages)


def to_message(record: Any, channel: str, origin: str) -> Message:
    """Read one message. The live connector uses this too, so that the two agree."""
    kind = str(record.get("type", "Default"))
    kind = _TYPE_NAMES.get(kind, kind)
    fields = {
        "channel": channel,
        "id": record["id"],
        "speaker": _name(record["author"]),
        "text": _EVENTS.get(kind) or _text(record),
        "time": record["timestamp"],
        "kind": "message" if kind in _SPOKEN else "system",
        "reply_to": _parent(record, kind, origin),
        "origin": origin,
    }
    return parse_message(fields, account=str(record["author"].get("id", "")) or None)


def parts_of(record: Any) -> list[Any]:
    """Return the message, followed by any that it forwards."""
    snapshots = (each["message"] for each in record.get("message_snapshots") or ())
    return [record, *filter(None, [record.get("forwardedMessage")]), *snapshots]


def _parent(record: Any, kind: str, origin: str) -> Any:
    """Forwards, pins and thread starters also have a reference, but they are not replies."""
    reference = record.get("reference") or record.get("message_reference") or {}
    if reference.get("type") in _FORWARD:
        return None
    # Old exporters gave a reply the default type. A forward differs in having no content.
    is_here = origin == f"discord-{reference.get('channelId')}"
    if kind == "Reply" or (kind == "Default" and is_here and record.get("content")):
        return reference.get("messageId") or reference.get("message_id")
    return None


def _name(user: Any) -> str:
    """Prefer the nickname, since that is what mentions show."""
    return str(
        user.get("nickname") or user.get("global_name") or user.get("username") or user["name"]
    )


def _text(record: Any) -> str:
    names = {str(user["id"]): _name(user) for user in record.get("mentions") or ()}
    text = "\n".join(filter(None, (p.get("content") or _stand_in(p) for p in parts_of(record))))
    return _MENTION.sub(lambda tag: "@" + names.get(tag[1], tag[1]), _EMOJI.sub(r"\1", text))


def _stand_in(part: Any) -> str:
    """Describe what a message that has no content shows instead."""
    files = (each.get("fileName") or each.get("filename") for each in part.get("attachments") or ())
    stickers = part.get("stickers") or part.get("sticker_items") or ()
    question = (part.get("poll") or {}).get("question")
    question = question.get("text") if isinstance(question, dict) else question
    shown = [
        " ".join(name or "[file]" for name in files),
        *map(_embed, part.get("embeds") or ()),
        *(f"[sticker: {each.get('name')}]" for each in stickers),
        question and f"[poll: {question}]",
    ]
    return "\n".join(filter(None, shown))[:MAX_TEXT]


def _embed(embed: Any) -> str:
    fields = (f"{each.get('name')}: {each.get('value')}" for each in embed.get("fields") or ())
    text = "\n".join(filter(None, [embed.get("title"), embed.get("description"), *fields]))
    return text or (embed.get("author") or {}).get("name") or embed.get("url") or "[embed]"
