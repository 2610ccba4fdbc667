"""The everyday corpus: our labels, with the chat cut from freeCodeCamp's published Gitter rooms.

The package holds the labels and a manifest, but no chat. The labels refer to lines by number, so
the manifest has a checksum of each log's times, to verify that the right lines were cut.
"""

import csv
import io
import shutil
import warnings
import zlib
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from unbraid.core.errors import InputError
from unbraid.evaluation.corpus.download import all_or_nothing, fetching
from unbraid.formats.gitter import in_order

URL = "https://raw.githubusercontent.com/freeCodeCamp/gitter-history/dfa9f22/archives"
LABELS = Path(__file__).with_name("everyday_labels")
MAX_ROOM_BYTES = 200_000_000
_MAX_CHARACTERS = 1000


class RoomMessage(NamedTuple):
    #: In UTC, as 2016-12-16T01:35:56.952Z.
    time: str
    speaker: str
    text: str


class Entry(NamedTuple):
    """One log in the manifest: a number of consecutive messages from one room."""

    split: str
    name: str
    room: str
    first_time: str
    messages: str
    checksum: str


def download(
    folder: Path, url: str, on_progress: Callable[[int, int], None], labels: Path = LABELS
) -> None:
    """Write each split's logs and labels into a new or empty folder."""
    with (labels / "manifest.csv").open(encoding="utf-8", newline="") as file:
        entries = sorted((Entry(**row) for row in csv.DictReader(file)), key=lambda e: e.room)
    left_out, done = [], 0
    with all_or_nothing(folder) as staging:
        for room, of_room in groupby(entries, lambda entry: entry.room):
            chat = _fetch_room(f"{url.rstrip('/')}/{room}.tsv")
            for entry in of_room:
                if log := _cut(chat, entry):
                    _write(staging, entry, log, labels)
                else:
                    left_out.append(entry.name)
                on_progress(done := done + 1, len(entries))
        if len(left_out) == len(entries):
            raise InputError(f"{url}: none of its rooms has the messages that were labelled")
        shutil.copy(labels / "README.md", staging)
    if left_out:
        names = ", ".join(left_out)
        warnings.warn(f"left out, as the source differs from their labels: {names}", stacklevel=1)


def checksum(chat: Iterable[RoomMessage]) -> str:
    return f"{zlib.crc32(' '.join(each.time[:19] for each in chat).encode()):08x}"


def _fetch_room(url: str) -> list[RoomMessage]:
    """Return a room's messages in order of time, without repeated ids and empty messages."""
    csv.field_size_limit(MAX_ROOM_BYTES)
    with fetching(url) as response:
        if len(content := response.read(MAX_ROOM_BYTES + 1)) > MAX_ROOM_BYTES:
            raise ValueError(f"it is over {MAX_ROOM_BYTES:,} bytes")
        if response.headers.get("Content-Length", str(len(content))) != str(len(content)):
            raise ValueError("it was cut short")
        lines = io.StringIO(content.decode("utf-8-sig", "replace"), newline="")
        rows = in_order(csv.reader(lines, delimiter="\t"))
    texts = ((row, " ".join(row.text.split())[:_MAX_CHARACTERS]) for row in rows)
    return [RoomMessage(row.time, row.speaker, text) for row, text in texts if text]


def _cut(chat: Sequence[RoomMessage], entry: Entry) -> Sequence[RoomMessage] | None:
    for start, first in enumerate(chat):
        if first.time.startswith(entry.first_time):  # several messages can share that second
            log = chat[start : start + int(entry.messages)]
            if checksum(log) == entry.checksum:
                return log
    return None


def _write(folder: Path, entry: Entry, log: Iterable[RoomMessage], labels: Path) -> None:
    (split := folder / entry.split).mkdir(exist_ok=True)
    room = entry.room.lower()
    lines = (f"{room} {time[:10]} [{time[11:19]}] <{who}> {text}\n" for time, who, text in log)
    (split / f"{entry.name}.raw.txt").write_text("".join(lines), "utf-8", newline="\n")
    for kind in ("annotation", "questions"):
        shutil.copy(labels / entry.split / f"{entry.name}.{kind}.txt", split)
