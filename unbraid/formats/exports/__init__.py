"""Reads the exports of chat programs. Each is one JSON document, which is loaded whole."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from unbraid.core.errors import InputError
from unbraid.core.message import Message
from unbraid.formats import FORMATS, LogFormat
from unbraid.formats.exports import discord, element, slack, telegram
from unbraid.formats.jsonl import is_document, read_payload
from unbraid.formats.order import warn_if_reversed
from unbraid.formats.reading import Reading
from unbraid.formats.source import Source

_READERS: dict[str, Callable[[Any, Reading], Iterator[Message]]] = {
    "slack": lambda document, reading: slack.read(_records(document), reading),
    "discord": discord.read,
    "element": element.read,
    "telegram": telegram.read,
    "json": lambda document, reading: (read_payload(each, reading) for each in _records(document)),
}


def load(source: Source) -> Any:
    try:
        return json.loads(source.document())
    except json.JSONDecodeError as error:
        raise source.error(
            error.lineno - 1, f"not JSON ({error.msg}: column {error.colno})"
        ) from None
    except InputError:
        raise
    except (RecursionError, ValueError):
        raise InputError(f"{source.path}: too deeply nested, or a number is too long") from None


def _read_export(name: str | None, source: Source, reading: Reading) -> Iterator[Message]:
    name = name if reading.options.format else None  # without --format, the content decides
    return warn_if_reversed(source, _messages(name, source, reading))


def _messages(name: str | None, source: Source, reading: Reading) -> Iterator[Message]:
    document, count = load(source), 0
    try:
        name = name or _detect_format(document)
        for message in _READERS[name](document, reading):
            yield message
            count += 1
    except (AttributeError, LookupError, OverflowError, TypeError, ValueError) as error:
        if name is None:
            raise InputError(f"{source.path}: this JSON is not a known kind of export") from None
        reason = str(error) if isinstance(error, InputError) else f"it is not in {name}'s format"
        if isinstance(error, KeyError):
            reason = f"{error} is missing"
        raise InputError(f"{source.path}, message {count + 1}: {reason}") from None


def _records(document: Any) -> Any:
    return document if isinstance(document, list) else document["messages"]


def _detect_format(document: Any) -> str:
    if "chats" in document or "left_chats" in document:
        return "telegram"
    markers = {"guild": "discord", "room_name": "element", "ts": "slack", "event_id": "element"}
    markers |= {"author": "discord", "date": "telegram"}
    first: Any = next(iter(_records(document)), {})
    keys = [*(document if isinstance(document, dict) else ()), *first]
    return next(
        (name for key, name in markers.items() if key in keys and "speaker" not in first), "json"
    )


for _name in _READERS:
    FORMATS.register(_name)(LogFormat(partial(_read_export, _name), is_document))
