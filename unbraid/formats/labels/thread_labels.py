"""Reads two research formats that label each message's thread, but not its parent.

Gitter (Shi et al.): `[2016-12-29 17:21:57] <nick> text`, by thread, with dashes between threads.
Elsner and Charniak's `.annot`: `T12 3045 nick :  text`, with the thread and the seconds.
"""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from unbraid.core.errors import InputError
from unbraid.core.message import MAX_TEXT, Kind, Message
from unbraid.formats.clock import EPOCH, Clock
from unbraid.formats.irc_text import plain
from unbraid.formats.labels.labelled import LabelledLog, from_threads
from unbraid.formats.source import Source

_GITTER = re.compile(
    r"(?:\d+\s*)?\[+(\d{4}-\d\d-\d\d[T\s]\d\d:\d\d:\d\d)\]\s*<([^>]{1,200})>\s?(.*)"
)
_SEPARATOR = re.compile(r"-{20,}")
_ANNOT = re.compile(r"T(-?\d+)\s+(\d{1,10})\s+(\S{1,200})\s+([:*])\s*(.*)", re.IGNORECASE)


def has_thread_labels(path: Path) -> bool:
    if path.suffix.lower() != ".txt" or not path.is_file():
        return path.suffix.lower() == ".annot"
    with Source.open(path) as source:
        head = list(source.peek(1000))
    return any(map(_SEPARATOR.fullmatch, head)) and any(map(_GITTER.match, head))


def read_thread_labels(path: Path) -> LabelledLog:
    with Source.open(path) as source:
        read = _read_annot if path.suffix.lower() == ".annot" else _read_gitter
        labelled = sorted(read(source, path.stem), key=lambda each: each[0].time)
    if not labelled:
        raise InputError(f"{path}: no labelled messages in it")
    return from_threads(path.stem, labelled)


def _read_annot(source: Source, name: str) -> Iterator[tuple[Message, object]]:
    for number, line in source.lines():
        if not (parts := _ANNOT.fullmatch(line)):
            raise source.error(number, f"expected 'T1 60 nick :  text', but found {line[:80]!r}")
        thread, seconds, speaker, mark, text = parts.groups()
        kind: Kind = "system" if thread == "-1" else "action" if mark == "*" else "message"
        time = datetime.fromtimestamp(int(seconds), UTC)
        yield Message(name, "", speaker, text, time, kind), (number,) if thread == "-1" else thread


def _read_gitter(source: Source, name: str) -> Iterator[tuple[Message, object]]:
    """A message that is listed under several threads is kept only in the first."""
    found: list[tuple[Message, object]] = []
    thread, clock = 0, Clock(EPOCH)
    for number, raw in source.lines():
        line = plain(raw)
        if _SEPARATOR.fullmatch(line):
            thread += 1
        elif parts := _GITTER.match(line):
            try:
                message = Message(name, "", parts[2], parts[3], clock.read_text(parts[1]))
            except InputError as error:
                raise source.error(number, str(error)) from None
            found.append((message, thread))
        elif found and found[-1][1] == thread and not line.startswith("//Topic"):
            text = f"{found[-1][0].text}\n{line}"[:MAX_TEXT]
            found[-1] = replace(found[-1][0], text=text), thread
    firsts: dict[Message, object] = {}
    for message, label in found:
        firsts.setdefault(message, label)
    return iter(firsts.items())
