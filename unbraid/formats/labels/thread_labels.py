"""Reads two research formats that label each message's thread, but not its parent.

Gitter (Shi et al.): `[2016-12-29 17:21:57] <nick> text`, by thread, with dashes between threads.
Elsner and Charniak's `.annot`: `T12 3045 nick :  text`, with the thread and the seconds.
"""

import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from unbraid.core.errors import InputError
from unbraid.core.message import MAX_TEXT, Kind, Message
from unbraid.formats.clock import EPOCH, Clock
from unbraid.formats.irc_text import plain
from unbraid.formats.labels.labelled import LabelledLog, from_threads
from unbraid.formats.payload import storable
from unbraid.formats.skipped import Skipped
from unbraid.formats.source import Source

_GITTER = re.compile(
    r"(?:\d+\s*)?\[+(\d{4}-\d\d-\d\d[T\s]\d\d:\d\d:\d\d)\]\s*<([^>]{1,200})>\s?(.*)"
)
_SEPARATOR = re.compile(r"-{20,}")
_ANNOT = re.compile(r"T(-?\d+)\s+(\d{1,10})\s+(\S{1,200})\s+([:*])\s*(.*)", re.IGNORECASE)
_IRC_EVENT = re.compile(r"\[[\d :T-]{19}\]\s+[-*=]")

#: Is called with the number of a line that cannot be read, and the reason.
_OnFault = Callable[[int, str], None]


def has_thread_labels(path: Path) -> bool:
    if path.suffix.lower() != ".txt" or not path.is_file():
        return path.suffix.lower() == ".annot"
    with Source.open(path) as source:
        return _is_gitter(source)


def is_only_threads(source: Source) -> bool:
    """Recognise both formats among all others. An IRC log may have a line of dashes too."""
    if _is_annot(source):
        return True
    is_text = source.path.name.lower().removesuffix(".gz").endswith(".txt")
    return is_text and _is_gitter(source) and not any(map(_IRC_EVENT.match, source.peek(1000)))


def _is_annot(source: Source) -> bool:
    return source.path.suffix.lower() == ".annot" or any(map(_ANNOT.fullmatch, source.peek(1)))


def _is_gitter(source: Source) -> bool:
    if not any(map(_GITTER.match, map(plain, source.peek(20)))):
        return False
    return any(map(_SEPARATOR.fullmatch, source.peek(1000)))


def read_thread_labels(path: Path) -> LabelledLog:
    with Source.open(path) as source:
        return parse(source, path.stem)


def parse(source: Source, name: str, skipped: Skipped | None = None) -> LabelledLog:
    """A line that cannot be read is added to `skipped` or, without that, is an error."""

    def on_fault(number: int, reason: str) -> None:
        if not skipped:
            raise source.error(number, reason) from None
        skipped.add("line", source.place(number), reason)

    read = _read_annot if _is_annot(source) else _read_gitter
    if not (labelled := sorted(read(source, name, on_fault), key=lambda each: each[0].time)):
        raise InputError(f"{source.path}: no labelled messages in it")
    return from_threads(name, labelled)


def _read_annot(source: Source, name: str, on_fault: _OnFault) -> Iterator[tuple[Message, object]]:
    for number, line in source.lines():
        if not (parts := _ANNOT.fullmatch(line)):
            on_fault(number, f"expected 'T1 60 nick :  text', but found {line[:80]!r}")
            continue
        thread, seconds, speaker, mark, text = parts.groups()
        kind: Kind = "system" if thread == "-1" else "action" if mark == "*" else "message"
        time = datetime.fromtimestamp(int(seconds), UTC)
        message = Message(name, "", storable(speaker), storable(text[:MAX_TEXT]), time, kind)
        yield message, (number,) if thread == "-1" else thread


def _read_gitter(source: Source, name: str, on_fault: _OnFault) -> Iterator[tuple[Message, object]]:
    """A message that is listed under several threads is kept only in the first."""
    found: list[tuple[Message, object]] = []
    thread, clock = 0, Clock(EPOCH)
    for number, raw in source.lines():
        line = storable(plain(raw))
        if _SEPARATOR.fullmatch(line):
            thread += 1
        elif parts := _GITTER.match(line):
            try:
                time = clock.read_text(parts[1])
            except InputError as error:
                on_fault(number, str(error))
            else:
                found.append((Message(name, "", parts[2], parts[3][:MAX_TEXT], time), thread))
        elif found and found[-1][1] == thread and not line.startswith("//Topic"):
            text = f"{found[-1][0].text}\n{line}"[:MAX_TEXT]
            found[-1] = replace(found[-1][0], text=text), thread
    firsts: dict[Message, object] = {}
    for message, label in found:
        firsts.setdefault(message, label)
    return iter(firsts.items())
