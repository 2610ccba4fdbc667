"""Finds what a Slack message says, which may be only in its blocks, attachments or files.

https://docs.slack.dev/reference/block-kit/blocks
"""

import html
from collections.abc import Mapping
from typing import Any

#: Slack cuts a message's own text at this length.
_MAX_LENGTH = 40_000
#: Slack's deepest text, that of a list in a table's cell, is at about half this depth.
_MAX_DEPTH = 20
_MENTIONS = {
    "user": ("@", "user_id"),
    "channel": ("#", "channel_id"),
    "broadcast": ("!", "range"),
}
_INLINE = ("rich_text_section", "rich_text_quote", "rich_text_preformatted")
_CONTROLS = ("actions", "input")


def marked_up_text(record: Mapping[str, Any]) -> str:
    """Return the text in Slack's markup. It is never empty, as an empty one means a deletion."""
    comment = record.get("comment") if record.get("subtype") == "file_comment" else None
    files = record.get("files") or filter(None, [record.get("file")])
    return (
        (comment or {}).get("comment")
        or record.get("text")
        or (
            _block(record.get("blocks"))
            or "\n".join(filter(None, map(_attachment, record.get("attachments") or ())))
            or " ".join(map(_file, files))
            or "[no text]"
        )[:_MAX_LENGTH]
    )


def _attachment(attachment: Mapping[str, Any]) -> str:
    parts = filter(None, map(attachment.get, ("pretext", "title", "text")))
    return _block(attachment.get("blocks")) or attachment.get("fallback") or "\n".join(parts)


def _file(file: Mapping[str, Any]) -> str:
    name = file.get("title") or file.get("name")
    return f"[file: {_escape(name)}]" if name else "[file]"


def _block(node: Any, depth: int = 0, separator: str = "\n") -> str:
    if isinstance(node, str):
        return _escape(node)
    if depth > _MAX_DEPTH or not isinstance(node, list | dict):
        return ""
    if isinstance(node, list):
        return separator.join(filter(None, (_block(each, depth + 1) for each in node)))
    match kind := str(node.get("type")):
        case "mrkdwn":
            return str(node.get("text") or "")
        case "emoji":
            return f":{_escape(node.get('name'))}:"
        case "link":
            return f"<{_escape(node.get('url'))}|{_escape(node.get('text'))}>"
        case _ if kind in _MENTIONS:
            sign, key = _MENTIONS[kind]
            return f"<{sign}{_escape(node.get(key))}>"
        case _ if kind in _INLINE:
            return _block(node.get("elements"), depth + 1, "")
        case _ if kind in _CONTROLS:
            return ""
    keys = "title", "text", "fields", "elements", "rows", "alt_text"
    return _block([node.get(key) for key in keys], depth)


def _escape(text: object) -> str:
    return html.escape(str(text or ""), quote=False)
