"""Reads chat that is JSON: one document, which is loaded whole, or JSON Lines."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from unbraid.core.errors import InputError
from unbraid.core.message import Message
from unbraid.formats import FORMATS, LogFormat
from unbraid.formats.exports import discord, generic, matrix, slack, telegram
from unbraid.formats.exports.json_file import MALFORMED, JsonFile, Numbered
from unbraid.formats.jsonl import is_document, is_jsonl, records_in
from unbraid.formats.order import warn_if_reversed
from unbraid.formats.payload import load_json
from unbraid.formats.reading import Reading
from unbraid.formats.source import MAX_DOCUMENT, NoLogError, Source

#: The format is that of the first record that some format recognises, among this many.
_SAMPLE_RECORDS = 100


class _Reader(NamedTuple):
    read: Callable[[Numbered, JsonFile], Iterable[Message]]
    #: Says whether a record is in this format.
    recognise: Callable[[dict[str, Any]], bool]


_READERS = {
    "slack": _Reader(slack.read, slack.is_record),
    "discord": _Reader(discord.read, discord.is_record),
    "matrix": _Reader(matrix.read, matrix.is_record),
    "telegram": _Reader(telegram.read, telegram.is_record),
    "json": _Reader(generic.read, generic.is_record),
}
_ALIASES = {"element": "matrix", "jsonl": "json"}


def load(source: Source) -> Any:
    try:
        return json.loads(source.document())
    except json.JSONDecodeError as error:
        reason = f"not JSON ({error.msg}: column {error.colno})"
        raise NoLogError(source.error(error.lineno - 1, reason)) from None
    except InputError:
        raise
    except (RecursionError, ValueError):
        raise NoLogError(f"{source.path}: too deeply nested, or a number is too long") from None


def _read(name: str, source: Source, reading: Reading) -> Iterator[Message]:
    # Without --format, the content decides. --column names the keys of a plain list.
    options = reading.options
    chosen = _ALIASES.get(name, name) if options.format else "json" if options.columns else None
    read = _read_lines if name == "jsonl" or is_jsonl(source) else _read_document
    return warn_if_reversed(source, read(chosen, source, reading))


def _read_document(name: str | None, source: Source, reading: Reading) -> Iterator[Message]:
    document = load(source)
    file = JsonFile(source, reading, "message", document)
    if name in (None, "telegram") and (chats := telegram.chats_in(file.header)):
        return file.checked(telegram.read_chats(chats, file))
    if (records := matrix.synced_events(file.header) or records_in(document)) is None:
        raise NoLogError(f"{source.path}: this JSON is not a known kind of export")
    name = name or _detect_format(records, file)
    if name == "json":
        return file.checked(generic.read_list(records, file))
    return file.checked(_READERS[name].read(enumerate(records), file))


def _read_lines(name: str | None, source: Source, reading: Reading) -> Iterator[Message]:
    file = JsonFile(source, reading, "line")
    name = name or _detect_format(_sample(source), file)
    if name != "json":  # These readers sort and apply edits, so they hold all records at once.
        return file.checked(_READERS[name].read(_loaded(_limited(source), file), file))
    first = next(filter(generic.is_record, _sample(source)), None)
    if first and generic.is_exact(first, reading):
        return file.checked(generic.read_exact(source.lines(cuts=True), file))
    return file.checked(generic.read(_loaded(source.lines(cuts=True), file), file))


def _sample(source: Source) -> Iterator[dict[str, Any]]:
    for line in source.peek(_SAMPLE_RECORDS):
        with suppress(InputError):
            yield load_json(line)


def _loaded(lines: Numbered, file: JsonFile) -> Numbered:
    return file.each(((line[0], line) for line in lines), lambda at: (at[0], load_json(at[1])))


def _limited(source: Source) -> Numbered:
    size = 0
    for number, line in source.lines(cuts=True):
        if (size := size + len(line)) > MAX_DOCUMENT:
            raise source.too_large()
        yield number, line


def _detect_format(records: Iterable[Any], file: JsonFile) -> str:
    for record in islice(records, _SAMPLE_RECORDS):
        if not isinstance(record, dict):
            continue
        if "speaker" in record:
            return "json"
        if "guild" in file.header and isinstance(file.header.get("channel"), dict):
            return "discord"
        for name, reader in _READERS.items():
            with suppress(*MALFORMED):
                if reader.recognise(record):
                    return name
    return "json"


for _name in ("slack", "discord", "element", "matrix", "telegram", "json", "jsonl"):
    _recognise = is_jsonl if _name == "jsonl" else is_document
    FORMATS.register(_name)(LogFormat(partial(_read, _name), _recognise))
