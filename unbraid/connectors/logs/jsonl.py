"""JSON Lines: one message a line, from any number of channels."""

from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from unbraid.connectors.logs.reading import Reading
from unbraid.connectors.logs.source import Source
from unbraid.connectors.payload import parse_message
from unbraid.core.errors import InputError
from unbraid.core.message import Message


def read_jsonl(source: Source, reading: Reading) -> Iterator[Message]:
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
