"""Which reader a log needs, and which files a path stands for."""

from collections.abc import Callable, Iterable, Iterator
from enum import StrEnum
from itertools import chain
from pathlib import Path

from unbraid.connectors.logs.corpus import read_corpus_log
from unbraid.connectors.logs.jsonl import read_jsonl
from unbraid.connectors.logs.source import Line, Source
from unbraid.core.errors import InputError
from unbraid.core.message import Message


class Format(StrEnum):
    JSONL = "jsonl"
    ASCII = "ascii"
    RAW = "raw"
    OTHER_IRC = "other-irc"


_READERS: dict[Format, Callable[[Source, Iterable[Line]], Iterator[Message]]] = {
    Format.JSONL: read_jsonl,
    Format.ASCII: read_corpus_log,
    Format.RAW: read_corpus_log,
    Format.OTHER_IRC: read_corpus_log,
}


def read_log(source: Source, log_format: Format | None = None) -> Iterator[Message]:
    """Without a format, the first line decides."""
    lines = source.lines()
    if first := next(lines, None):
        log_format = log_format or (Format.JSONL if first[1].startswith("{") else Format.RAW)
        yield from _READERS[log_format](source, chain([first], lines))


def read_file(path: Path) -> list[Message]:
    with path.open("rb") as stream:
        return list(read_log(Source(path, stream)))


def find_logs(path: Path) -> list[Path]:
    """A file, or the logs in a folder. Of a corpus log's two copies, `raw` is the one taken."""
    if not path.is_dir():
        return [path]
    logs = sorted(
        file
        for file in path.iterdir()
        if file.suffix.lower() in (".txt", ".log", ".jsonl") and not _is_companion(file)
    )
    if not logs:
        raise InputError(f"{path}: the folder has no .txt, .log or .jsonl file")
    return logs


def _is_companion(file: Path) -> bool:
    if file.name.endswith(".ascii.txt"):
        return file.with_name(file.name.removesuffix("ascii.txt") + "raw.txt").exists()
    return file.name.endswith((".annotation.txt", ".tok.txt")) or file.stem in ("LICENSE", "README")
