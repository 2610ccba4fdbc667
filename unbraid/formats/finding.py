"""Finds the logs in files, folders and zips, and reads the files of each channel in turn."""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import IO, Any

from unbraid.core.errors import InputError, UnusableLogError
from unbraid.core.message import Message
from unbraid.formats.detection import read_log
from unbraid.formats.exports import load
from unbraid.formats.files.export_folders import chat_files
from unbraid.formats.files.series import Series, day_of, puts_day_first, series_of, stem
from unbraid.formats.files.walking import File, list_files
from unbraid.formats.reading import NO_ID, Options, Reading
from unbraid.formats.skipped import Skipped
from unbraid.formats.source import MAX_DOCUMENT, Source

#: In a folder, this many of a file's messages are held back, in case the file proves unusable.
_HELD_BACK = 100
_PLACE_AND_REASON = re.compile(r"((?:, \w+ [\d,]+)*): (.*)", re.DOTALL)


@dataclass
class Log:
    """One file, or the files of one channel in date order."""

    channel: str
    #: Each file, by its first day.
    files: dict[datetime, File]
    #: The path that the user gave.
    given: Path = Path()
    #: The files that are left out, because another is of the same day.
    copies: list[File] = field(default_factory=list)
    #: Whether `read` has skipped a file or a record, and how many messages it has given.
    has_skipped: bool = False
    message_count: int = 0
    _finished_bytes: int = field(default=0, repr=False)
    _stream: IO[bytes] | None = field(default=None, repr=False)

    @property
    def name(self) -> str:
        return str(self._first.path) if len(self.files) == 1 else self.channel

    @property
    def is_pipe(self) -> bool:
        return self._first.size is None

    @property
    def was_found(self) -> bool:
        return self._first.was_found

    @property
    def size(self) -> int:
        return sum(file.size or 0 for file in self.files.values())

    @property
    def bytes_read(self) -> int:
        stream = self._stream
        current = stream.tell() if stream and not (stream.closed or self.is_pipe) else 0
        return self._finished_bytes + current

    @property
    def _first(self) -> File:
        return next(iter(self.files.values()))

    def read(
        self,
        options: Options = Options(),  # noqa: B008
        skipped: Skipped | None = None,
    ) -> Iterator[Message]:
        """What is skipped is added to `skipped` or, without that, reported in a warning."""
        reading = Reading(options, self.channel, skipped=skipped or Skipped())
        before = reading.skipped.total
        for copy in self.copies:
            reading.skipped.in_a_row = 0
            reading.skipped.add("file", str(copy.path), "another file is of the same day")
        for number, (day, file) in enumerate(self.files.items()):
            reading.day, reading.users = day, partial(_load_users, reading.skipped, file.users)
            # The first file's ids have no prefix, so they do not change when a second is added.
            reading.prefix = NO_ID * options.is_import + (f"{day:%Y-%m-%d}/" if number else "")
            reading.skipped.in_a_row = 0
            yield from (self._read_found if file.was_found else self._read_named)(file, reading)
            self._finished_bytes += file.size or 0
            self.has_skipped = reading.skipped.total > before
        if not skipped:
            reading.skipped.report()

    def _read_named(self, file: File, reading: Reading) -> Iterator[Message]:
        before, skipped = self.message_count, reading.skipped
        yield from self._messages(file, reading)
        if self.message_count == before and skipped.in_a_row:
            raise InputError(f"{skipped.first_in_row}; no message of this file can be read")

    def _read_found(self, file: File, reading: Reading) -> Iterator[Message]:
        """A fault in a file that was found in a folder or zip costs only the rest of that file."""
        before, held = self.message_count, list[Message]()
        try:
            messages = self._messages(file, reading)
            held.extend(islice(messages, _HELD_BACK))
            yield from held
            held.clear()
            yield from messages
        except (InputError, OSError) as error:
            if isinstance(error, UnusableLogError):
                if self.message_count > before + len(held):
                    raise
                self.message_count, held = before, []
            yield from held
            what = "file" if self.message_count == before else "file ending"
            _add_fault(reading.skipped, what, file, error)

    def _messages(self, file: File, reading: Reading) -> Iterator[Message]:
        with (
            file.open() as self._stream,
            closing(Source(file.path, self._stream, file.zipped_size)) as source,
        ):
            source.warn = reading.skipped.warn
            if (file.size or 0) > MAX_DOCUMENT and file.path.suffix.lower() == ".json":
                raise source.too_large()
            for message in read_log(source, reading):
                self.message_count += 1
                reading.skipped.in_a_row = 0
                yield message


def find_logs(paths: Sequence[Path], is_import: bool = False) -> list[Log]:
    """Return the logs in the order in which their first files were found.

    In an import, even a single daily file is named without its date.
    """
    found = [(path, file) for path in paths for file in _files(path)]
    is_day_first = puts_day_first([file.path for _, file in found])
    logs: dict[Series | int, Log] = {}
    for number, (given, file) in enumerate(found):
        series, day = _series(file, is_day_first)
        if series and not series.is_daily and series in logs and day in logs[series].files:
            series = None  # Two files of one year are less likely to be copies than two of one day.
        log = logs.setdefault(series or number, Log(file.channel or stem(file.path), {}, given))
        if log.files.setdefault(day if series else day_of(file.path), file) is not file:
            log.copies.append(file)
    for key, log in logs.items():
        if isinstance(key, Series):
            _finish_series(log, key, is_import)
    return list(logs.values())


def read_file(path: Path) -> list[Message]:
    skipped = Skipped()
    messages = [message for log in find_logs([path]) for message in log.read(skipped=skipped)]
    skipped.report()
    return messages


def _files(path: Path) -> list[File]:
    if not (files := chat_files(list_files(path))):
        raise InputError(f"{path}: it has no log in it, such as a .txt, .log, .json or .csv file")
    return files


def _series(file: File, is_day_first: bool | None) -> tuple[Series | None, datetime]:
    if file.channel and file.path.suffix.lower() != ".txt":  # a day of a Slack export
        return Series(str(Path(file.path).absolute().parent), file.channel, True), day_of(file.path)
    return (not file.channel and series_of(file.path, is_day_first)) or (None, day_of(file.path))


def _finish_series(log: Log, series: Series, is_import: bool) -> None:
    log.files = dict(sorted(log.files.items()))
    first, *others = log.files.values()
    is_named_so = series.channel[0] == "#" or first.path.suffix == ".json"
    if others or (series.is_daily and (is_import or first.was_found or is_named_so)):
        log.channel = series.channel
    elif not series.is_daily:  # In a single file's path, such a number may well be no date.
        log.files = {day_of(first.path): first}


@lru_cache(maxsize=1)  # so that a fault is counted once
def _load_users(skipped: Skipped, file: File | None) -> Any:
    """Without its list of users an export can still be read, with ids for names."""
    if file is None:
        return []
    try:
        return _users_in(file)
    except (InputError, OSError) as error:
        _add_fault(skipped, "list of users", file, error)
        return []


@lru_cache(maxsize=1)  # All the channels of an export share one list.
def _users_in(file: File) -> Any:
    with file.source() as source:
        return load(source)


def _add_fault(skipped: Skipped, what: str, file: File, error: Exception) -> None:
    text = getattr(error, "strerror", None) or str(error)
    parts = _PLACE_AND_REASON.match(text.removeprefix(str(file.path)))
    skipped.in_a_row = 0
    skipped.add(what, f"{file.path}{parts[1] if parts else ''}", parts[2] if parts else text)
