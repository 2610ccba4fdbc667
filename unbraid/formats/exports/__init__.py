"""Chat programs' exports, each a JSON document, which is read whole."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from msgspec.structs import replace

from unbraid.core.errors import InputError
from unbraid.core.message import MAX_NAME, Message
from unbraid.formats import FORMATS, LogFormat
from unbraid.formats.exports import discord, element, slack, telegram
from unbraid.formats.jsonl import is_document, read_payload
from unbraid.formats.order import warn_if_reversed
from unbraid.formats.payload import storable
from unbraid.formats.reading import Reading
from unbraid.formats.source import Source

_READERS: dict[str, Callable[[Any, Reading], Iterator[Message]]] = {
    "slack": slack.read,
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
        raise InputError(f"{source.path}: too deeply nested, or too long a number") from None


def _read_export(name: str | None, source: Source, reading: Reading) -> Iterator[Message]:
    name = name if reading.options.format else None  # If none is named, the document shows which.
    return warn_if_reversed(source, _messages(name, source, reading))


def _messages(name: str | None, source: Source, reading: Reading) -> Iterator[Message]:
    document, count = load(source), 0
    try:
        name = name or _whose(document)
        for message in _READERS[name](document, reading):
            account = message.account and storable(message.account)[:MAX_NAME]
            yield replace(message, account=account)
            count += 1
    except (AttributeError, LookupError, OverflowError, TypeError, ValueError) as error:
        if name is None:
            raise InputError(f"{source.path}: this JSON is no export that Unbraid knows") from None
        fault = (
            f"{error} is missing" if isinstance(error, KeyError) else f"it is not as {name} has it"
        )
        reason = error if isinstance(error, InputError) else fault
        raise InputError(f"{source.path}, message {count + 1}: {reason}") from None


def _records(document: Any) -> Any:
    return document if isinstance(document, list) else document["messages"]


def _whose(document: Any) -> str:
    if "chats" in document or "left_chats" in document:
        return "telegram"
    signs = {"guild": "discord", "room_name": "element", "ts": "slack", "event_id": "element"}
    signs |= {"author": "discord", "date": "telegram"}
    first: Any = next(iter(_records(document)), {})
    keys = [*(document if isinstance(document, dict) else ()), *first]
    return next(
        (name for sign, name in signs.items() if sign in keys and "speaker" not in first), "json"
    )


for _name in _READERS:
    FORMATS.register(_name)(LogFormat(partial(_read_export, _name), is_document))
