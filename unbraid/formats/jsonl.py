"""Reads JSON Lines, which has one message on each line, from any number of channels."""

import json
import re
from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from unbraid.core.errors import InputError
from unbraid.core.message import Message
from unbraid.formats import FORMATS, LogFormat
from unbraid.formats.order import warn_if_reversed
from unbraid.formats.payload import parse_message
from unbraid.formats.reading import Reading
from unbraid.formats.source import MAX_LINE, Source

_DOCUMENT = re.compile(r'[\[{]$|\[\s*[{\]]|\{.*"(?:messages|chats)"\s*:\s*[\[{]')


def _read_jsonl(source: Source, reading: Reading) -> Iterator[Message]:
    return warn_if_reversed(source, _messages(source, reading))


def _messages(source: Source, reading: Reading) -> Iterator[Message]:
    for number, line in source.lines():
        try:
            yield read_payload(line, reading)
        except InputError as error:
            raise source.error(number, str(error)) from None


def read_payload(payload: str | Mapping[str, object], reading: Reading) -> Message:
    message = parse_message(payload, reading.origin)
    if reading.origin:
        return message
    when = message.time.timestamp()
    origin = reading.identify(message.channel, message.id, message.speaker, message.text, when)
    return replace(message, origin=message.origin or origin)


def is_document(source: Source) -> bool:
    """Whether the file is one JSON document, and not JSON Lines."""
    first = next(source.peek(1))
    if first.startswith("{") and len(first) <= MAX_LINE:
        try:
            return "speaker" not in json.loads(first) and bool(_DOCUMENT.match(first))
        except (RecursionError, ValueError):
            return bool(_DOCUMENT.match(first)) or first.endswith((",", "[", "{"))
    return bool(_DOCUMENT.match(first))


def _is_jsonl(source: Source) -> bool:
    return next(source.peek(1)).startswith("{") and not is_document(source)


FORMATS.register("jsonl")(LogFormat(_read_jsonl, _is_jsonl))
