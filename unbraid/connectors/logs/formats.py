"""Which reader a file needs, by what is in it."""

import json
import re
import warnings
from collections.abc import Iterator

from unbraid.connectors.irc_text import plain, unrelayed
from unbraid.connectors.logs.exports import EXPORTS, read_export
from unbraid.connectors.logs.jsonl import read_jsonl
from unbraid.connectors.logs.line_formats import LINE_FORMATS, LineFormat, from_pattern
from unbraid.connectors.logs.lines import TRIAL, parse, read_lines, refusal
from unbraid.connectors.logs.order import Order
from unbraid.connectors.logs.reading import Reading
from unbraid.connectors.logs.source import MAX_LINE, NoLogError, Source
from unbraid.connectors.logs.table import layout_of, read_table
from unbraid.core.errors import InputError
from unbraid.core.message import Message

FORMATS = (*LINE_FORMATS, "jsonl", "csv", *EXPORTS)

_DOCUMENT = re.compile(r'[\[{]$|\[\s*[{\]]|\{.*"(?:messages|chats)"\s*:\s*[\[{]')


def read_log(source: Source, reading: Reading) -> Iterator[Message]:
    messages, relays = _read(source, reading), reading.options.relays
    return (unrelayed(message, relays) for message in messages) if relays else messages


def _read(source: Source, reading: Reading) -> Iterator[Message]:
    options, first = reading.options, next(source.peek(1), None)
    name = options.format or ("csv" if options.columns else None)
    if first is None:
        return iter(())
    if "\0ustar" in first[:1000]:
        raise InputError(f"{source.path}: this is a tar archive; unpack it, and give the folder")
    if options.pattern:
        return read_lines(source, _vetted(source, [from_pattern(options.pattern)]), reading)
    if name in EXPORTS or (not name and _is_document(first)):
        return _minding_order(source, read_export(source, reading, name))
    if name == "jsonl" or (not name and first.startswith("{")):
        return _minding_order(source, read_jsonl(source, reading))
    if name == "csv" or (not name and _is_table(source)):
        return read_table(source, reading)
    forms = [LINE_FORMATS[name]] if name else list(dict.fromkeys(LINE_FORMATS.values()))
    return read_lines(source, _vetted(source, forms), reading)


def _minding_order(source: Source, messages: Iterator[Message]) -> Iterator[Message]:
    """Only a warning, as JSON may be in order of arrival."""
    order = Order()
    for message in messages:
        if order.proves_reversed(message):
            warnings.warn(
                f"{source.path}: it seems to be newest first, and is threaded in that order; sort "
                "it oldest first",
                stacklevel=1,
            )
        yield message


def _is_document(first: str) -> bool:
    if first.startswith("{") and len(first) <= MAX_LINE:
        try:
            return "speaker" not in json.loads(first) and bool(_DOCUMENT.match(first))
        except (RecursionError, ValueError):
            return bool(_DOCUMENT.match(first)) or first.endswith((",", "[", "{"))
    return bool(_DOCUMENT.match(first))


def _is_table(source: Source) -> bool:
    for line in source.peek(TRIAL):
        if any(parse(plain(line), form) for form in LINE_FORMATS.values()):
            break
        if layout_of(line, {}):
            return True
    return source.path.name.lower().removesuffix(".gz").endswith((".csv", ".tsv")) and not any(
        parse(plain(line), form) for line in source.peek(TRIAL) for form in LINE_FORMATS.values()
    )


def _vetted(source: Source, forms: list[LineFormat]) -> LineFormat:
    """The first to fit half of the lines so far."""
    fits = dict.fromkeys(forms, 0)
    for seen, line in enumerate(map(plain, source.peek(5 * TRIAL)), 1):
        for form in forms:
            fits[form] += bool(parse(line, form) or (form.banner and form.banner.match(line)))
            if 2 * fits[form] >= seen:
                return form
    best = max(forms, key=fits.__getitem__)
    misfit = next(each for each in source.lines() if not parse(plain(each[1]), best))
    raise NoLogError(refusal(source, *misfit))
