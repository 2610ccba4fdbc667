"""Tells JSON Lines from a JSON document, finds a document's records, and reads a plain one."""

import json
import re
from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from unbraid.core.message import Message
from unbraid.formats.columns import find_columns
from unbraid.formats.payload import parse_message
from unbraid.formats.reading import Reading
from unbraid.formats.source import MAX_LINE, Source

_LIST = re.compile(r"\[\s*[{\]]")
_EXPORT = re.compile(r'"(?:messages|chats|chunk)"\s*:\s*[\[{]')
#: The keys under which Slack, Matrix and most others put their messages.
_LIST_KEYS = ("messages", "chunk")
_MAX_WRAPPERS = 3


def read_payload(payload: str | Mapping[str, object], reading: Reading) -> Message:
    message = parse_message(payload, reading.origin)
    if reading.origin:
        return message
    when = message.time.timestamp()
    origin = reading.identify(message.channel, message.id, message.speaker, message.text, when)
    return replace(message, origin=message.origin or origin)


def records_in(document: Any, depth: int = 0) -> list[Any] | None:
    """Return the document's list of messages, or else its only list of objects."""
    if isinstance(document, list):
        return document
    if not isinstance(document, dict) or depth == _MAX_WRAPPERS:
        return None
    for key in _LIST_KEYS:
        if key in document:
            return records_in(document[key], depth + 1)
    lists = (records_in(value, depth + 1) for value in document.values())
    found = [each for each in lists if each and isinstance(each[0], dict)]
    return found[0] if len(found) == 1 else None


def is_document(source: Source) -> bool:
    """Whether the file is one JSON document, and not JSON Lines or a list of lists."""
    lines = source.peek(2)  # The second line is read only if need be, as a pipe may be slow.
    first = next(lines, "")
    if first == "[":
        return not next(lines, "").startswith("[")
    if not first.startswith("{"):
        return bool(_LIST.match(first))
    if len(first) > MAX_LINE:
        return True
    try:
        fields = json.loads(first)
    except (RecursionError, ValueError):
        return bool(_EXPORT.search(first)) or first.endswith((",", "[", "{"))
    if "speaker" in fields:
        return False
    if {"next_batch", "rooms"} <= fields.keys() or any(
        isinstance(fields.get(key), list | dict) for key in (*_LIST_KEYS, "chats", "left_chats")
    ):
        return True
    is_message = {"speaker", "text"} <= find_columns(list(fields), {}).keys()
    return not is_message and bool(records_in(fields)) and next(lines, None) is None


def is_jsonl(source: Source) -> bool:
    lines = source.peek(2)
    if next(lines, "").startswith("{"):
        return not is_document(source)
    # The first line may have lost its start, as it does in what `tail -c` writes.
    is_named = source.path.name.lower().removesuffix(".gz").endswith((".jsonl", ".ndjson"))
    return is_named and next(lines, "").startswith('{"') and not is_document(source)
