"""Turns one of Slack's messages, live or from an export, into a `Message`."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from unbraid.core.message import MAX_NAME, Message
from unbraid.formats.payload import parse_message, storable
from unbraid.formats.slack_text import marked_up_text

# https://docs.slack.dev/messaging/formatting-message-text
_MARKUP = re.compile(r"<([^<>|]*)(?:\|([^<>]*))?>")
_USER = re.compile(r"<@(\w+)[|>]")
#: The subtypes that record an event. A subtype that is not known is taken for speech.
_SYSTEM = re.compile(
    r"(?:channel|group|mpim|sh_room|huddle|reminder|app_conversation|tabbed_canvas|canvas)_\w+"
    r"|(?:un)?pinned_item|bot_(?:add|remove|enable|disable)|joiner_notification\w*"
    r"|ekm_access_denied|retention_threshold|assistant_app_thread|document_\w+"
)
_OWN_NAME = re.compile(r"<@(\w+)(?:\|[^<>]*)?> ")

SlackMessage = Mapping[str, Any]


def users_in(record: SlackMessage) -> list[str]:
    """Return the ids of the users whose names `to_message` needs."""
    return [*filter(None, [_user(record)]), *_USER.findall(marked_up_text(record))]


def name_of(user: Mapping[str, Any]) -> str:
    """Return the name that Slack displays for a user."""
    profile = user.get("profile") or {}
    name = profile.get("display_name") or profile.get("real_name") or user.get("name")
    return storable(name or profile.get("name") or user["id"])[:MAX_NAME]


def to_message(
    record: SlackMessage, channel: str, origin: str, names: Mapping[str, str]
) -> Message:
    ts, user = record["ts"], _user(record)
    subtype, text = record.get("subtype") or "", marked_up_text(record)
    kind = "action" if subtype == "me_message" else "message"
    # Slackbot's tombstone takes the place of a deleted message that has replies.
    if _SYSTEM.fullmatch(subtype) or (subtype, user) == ("tombstone", "USLACKBOT"):
        own = _OWN_NAME.match(text)
        kind, text = "system", text[own.end() :] if own and own[1] == user else text
    parent = None if record.get("thread_ts") == ts else record.get("thread_ts")
    app = record.get("username") or (record.get("bot_profile") or {}).get("name")
    speaker = names.get(user or "") or app or user or record.get("bot_id")
    fields = {
        "channel": channel,
        "id": ts,
        "speaker": speaker or "",
        "text": "" if subtype == "tombstone" else _plain(text, names),
        "time": ts,
        "kind": kind,
        "reply_to": parent,
        "in_thread": parent is not None and subtype not in ("thread_broadcast", "reply_broadcast"),
    }
    account = str(user) if user else None
    return parse_message(fields, origin, latest=datetime.now(UTC), account=account)


def _user(record: SlackMessage) -> Any:
    """A comment on a file, which Slack had until 2018, names its author only inside `comment`."""
    comment = record.get("comment") if record.get("subtype") == "file_comment" else None
    return (comment or {}).get("user") or record.get("user")


def _plain(text: str, names: Mapping[str, str]) -> str:
    def to_text(markup: re.Match[str]) -> str:
        target, label = markup.groups()
        if target.startswith("@"):
            return "@" + (names.get(target[1:], "").replace("&", "&amp;") or label or target[1:])
        if target.startswith("#"):
            return f"#{label}" if label else target
        if target.startswith("!"):
            return label or f"@{target[1:]}"
        return f"{label} ({target})" if label and not target.endswith(label) else label or target

    escaped = _MARKUP.sub(to_text, text)
    return escaped.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
