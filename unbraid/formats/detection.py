"""Chooses the reader for a file: the one that the user named, or one that recognises the file."""

from collections.abc import Iterable

from unbraid.core.errors import InputError
from unbraid.core.message import Message
from unbraid.formats import FORMATS
from unbraid.formats.gitter import GITTER
from unbraid.formats.irc_text import unrelayed
from unbraid.formats.jsonl import is_document, is_jsonl
from unbraid.formats.labels.chat import LABELLED_FORMATS
from unbraid.formats.lines.choice import LINE_FORMATS
from unbraid.formats.lines.format import from_pattern
from unbraid.formats.lines.reader import read_best_fit
from unbraid.formats.parquet import is_parquet, read_parquet
from unbraid.formats.reading import Reading
from unbraid.formats.source import Source


def read_log(source: Source, reading: Reading) -> Iterable[Message]:
    messages, relays = _read(source, reading), reading.options.relays
    return (unrelayed(message, relays) for message in messages) if relays else messages


def _read(source: Source, reading: Reading) -> Iterable[Message]:
    options = reading.options
    if options.format == "parquet" or is_parquet(source):  # The checks below read it as text.
        return read_parquet(source, reading)
    if (first := next(source.peek(1), None)) is None:
        if beyond := next(source.lines(), None):  # A preview gives up after 1,000 blank lines.
            raise source.error(beyond[0], "over 1,000 blank lines come first; remove them")
        return ()
    if "\0ustar" in first[:1000]:
        raise InputError(f"{source.path}: this is a tar archive; unpack it, and give the folder")
    if options.pattern:
        return read_best_fit([from_pattern(options.pattern)], source, reading)
    named = options.format
    if options.columns and not named:
        named = "json" if is_document(source) or is_jsonl(source) else "csv"
    if form := named and FORMATS.get(named):
        return form.read(source, reading)
    # These come first, since the readers of JSON and CSV would take their files too.
    for form in (GITTER, *LABELLED_FORMATS, *FORMATS.all()):
        if form.recognise(source):
            return form.read(source, reading)
    # The line formats are too alike to recognise one at a time, so the best fit is chosen.
    return read_best_fit(list(dict.fromkeys(LINE_FORMATS.values())), source, reading)
