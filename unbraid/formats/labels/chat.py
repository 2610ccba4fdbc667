"""Reads labelled data as plain chat, with the order and the ids that `evaluate` gives it."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from unbraid.core.message import Message
from unbraid.formats import LogFormat
from unbraid.formats.labels import movies, thread_labels
from unbraid.formats.labels.labelled import LabelledLog
from unbraid.formats.reading import Reading
from unbraid.formats.source import Source


def _messages(logs: Iterable[LabelledLog], reading: Reading) -> Iterator[Message]:
    for log in logs:
        for message in log.messages:
            origin = reading.identify(message.time.timestamp(), message.speaker, message.text)
            yield replace(message, id=reading.prefix + message.id, origin=origin)


def _read_threads(source: Source, reading: Reading) -> Iterator[Message]:
    return _messages([thread_labels.parse(source, reading.channel, reading.skipped)], reading)


def _read_dialogues(source: Source, reading: Reading) -> Iterator[Message]:
    return _messages(movies.parse(source, reading.channel[:190]), reading)


LABELLED_FORMATS = (
    LogFormat(_read_threads, thread_labels.is_only_threads),
    LogFormat(_read_dialogues, movies.is_dialogues),
)
