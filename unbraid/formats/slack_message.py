"""From one of Slack's messages to ours, live or from an export."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from msgspec.structs import replace

from unbraid.core.message import MAX_NAME, Message
from unbraid.formats.payload import parse_message, storable

# https://docs.slack.dev/messaging/formatting-message-text
_MARKUP = re.compile(r"<([^<>|]*)(?:\|([^<>]*))?>")
_USER = re.compile(r"<@(\w+)[|>]")
_SYSTEM = re.compile(r"(?:channel|group)_\w+|(?:un)?pinned_item|bot_(?:add|remove)|huddle_thread")

Record = Mapping[str, Any]


def users_in(record: Record) -> list[str]:
    """Those whose names `to_message` will want."""
    return [*filter(None, [record.get("user")]), *_USER.findall(_text(record))]


def name_of(user: Mapping[str, Any]) -> str:
    """What the channel sees them called."""
    profile = user.get("profile") or {}
    name = profile.get("display_name") or profile.get("real_name") or user.get("name")
    return storable(name or user["id"])[:MAX_NAME]


def to_message(record: Record, channel: str, origin: str, names: Mapping[str, str]) -> Message:
    ts, subtype, user, text = (
        record["ts"],
        record.get("subtype") or "",
        record.get("user"),
        _text(record),
    )
    kind = "action" if subtype == "me_message" else "message"
    if _SYSTEM.fullmatch(subtype):
        kind, text = "system", text.removeprefix(f"<@{user}> ")
    parent = None if record.get("thread_ts") == ts else record.get("thread_ts")
    fields = {
        "channel": channel,
        "id": ts,
        "speaker": names.get(user or "")
        or record.get("username")
        or user
        or record.get("bot_id")
        or "",
        "text": "" if subtype == "tombstone" else _plain(text, names),
        "time": ts,
        "kind": kind,
        "reply_to": parent,
        "in_thread": parent is not None and subtype != "thread_broadcast",
    }
    message = parse_message(fields, origin, latest=datetime.now(UTC))
    return replace(message, account=storable(str(user))[:MAX_NAME] if user else None)


def _text(record: Record) -> str:
    return record.get("text") or (record.get("attachments") or [{}])[0].get("fallback") or ""


def _plain(text: str, names: Mapping[str, str]) -> str:
    def unmark(markup: re.Match[str]) -> str:
        target, label = markup.groups()
        if target.startswith("@"):
            return "@" + (names.get(target[1:], "").replace("&", "&amp;") or label or target[1:])
        if target.startswith("#"):
            return f"#{label}" if label else target
        if target.startswith("!"):
            return label or f"@{target[1:]}"
        return f"{label} ({target})" if label and not target.endswith(label) else label or target

    unmarked = _MARKUP.sub(unmark, text)
    return unmarked.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
