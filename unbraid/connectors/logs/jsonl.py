"""JSON Lines: one message a line, from any number of channels."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from unbraid.connectors.logs.source import Line, Source, identity
from unbraid.core.errors import InputError
from unbraid.core.message import Message


def read_jsonl(source: Source, lines: Iterable[Line]) -> Iterator[Message]:
    from unbraid.connectors.payload import parse_message  # pydantic is slow to import

    origin = ""
    for number, line in lines:
        try:
            message = parse_message(line, origin)
        except InputError as error:
            raise source.error(number, str(error)) from None
        if not origin:
            when = message.time.timestamp()
            origin = identity(message.channel, message.id, message.speaker, message.text, when)
            message = replace(message, origin=message.origin or origin)
        yield message
