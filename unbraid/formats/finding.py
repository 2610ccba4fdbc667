"""Finds the logs in files, folders and zips, and joins the daily files of each channel."""

import os
import re
import stat
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cache, partial
from pathlib import Path, PurePath
from typing import IO, Any, NamedTuple

from unbraid.core.errors import InputError
from unbraid.core.message import MAX_NAME, Message
from unbraid.formats.clock import EPOCH
from unbraid.formats.detection import read_log
from unbraid.formats.exports import load
from unbraid.formats.reading import NO_ID, Options, Reading
from unbraid.formats.source import MAX_DOCUMENT, NoLogError, Source

MAX_UNZIPPED_BYTES = 4_000_000_000
MAX_ZIPPED_FILES = 1_000_000

#: The number or date that logrotate adds to a file's name.
_ROTATION = r"(?:\.(?P<number>\d{1,3})|-(?P<date>\d{8}))"
_SUFFIX = re.compile(
    r"(?P<corpus>\.ascii|\.raw)?\.(?:txt|log|weechatlog|jsonl|ndjson|json|csv|tsv|parquet)"
    rf"{_ROTATION}?(?:\.gz)?$|\.gz$",
    re.IGNORECASE,
)
_ROTATED = re.compile(rf"{_ROTATION}(?:\.gz)?$")
_DATE = re.compile(r"(?<!\d)(19[7-9]\d|2\d{3})([-/._]?)(\d\d)\2(\d\d)(?!\d)")
_SLACK_USERS = ("users.json", "org_users.json")


@dataclass(frozen=True)
class _File:
    path: PurePath
    #: The size is None for a pipe, whose lines may arrive slowly.
    size: int | None
    open: Callable[[], IO[bytes]]
    #: Whether the file was found in a folder or zip, rather than named by the user.
    was_found: bool = False
    users: Callable[[], Any] = list


class _Series(NamedTuple):
    #: The path without its date, which all daily files of the channel share.
    key: str
    channel: str


@dataclass
class Log:
    """One file, or the daily files of one channel in date order."""

    channel: str
    files: list[_File]
    #: Whether `read` has skipped a file, with a warning.
    has_skipped: bool = False
    _finished_bytes: int = field(default=0, repr=False)
    _stream: IO[bytes] | None = field(default=None, repr=False)

    @property
    def name(self) -> str:
        return str(self.files[0].path) if len(self.files) == 1 else self.channel

    @property
    def is_pipe(self) -> bool:
        return self.files[0].size is None

    @property
    def size(self) -> int:
        return sum(file.size or 0 for file in self.files)

    @property
    def bytes_read(self) -> int:
        stream = self._stream
        current = stream.tell() if stream and not (stream.closed or self.is_pipe) else 0
        return self._finished_bytes + current

    def read(self, options: Options = Options()) -> Iterator[Message]:  # noqa: B008
        reading = Reading(options, self.channel)
        for number, file in enumerate(self.files):
            reading.day, reading.users = _day_of(file.path), file.users
            # The first file's ids have no prefix, so they do not change when a second is added.
            reading.prefix = f"{reading.day:%Y-%m-%d}/" if number else ""
            reading.prefix = NO_ID * options.is_import + reading.prefix
            with file.open() as self._stream, closing(Source(file.path, self._stream)) as source:
                if (file.size or 0) > MAX_DOCUMENT and file.path.suffix.lower() == ".json":
                    raise source.too_large()
                try:
                    yield from read_log(source, reading)
                except NoLogError as error:
                    if not file.was_found:
                        raise
                    self.has_skipped = True
                    warnings.warn(f"skipped {error}", stacklevel=1)
            self._finished_bytes += file.size or 0
        reading.skipped.report()


def find_logs(paths: Sequence[Path], is_import: bool = False) -> list[Log]:
    """Return the logs in the order in which their first files were found.

    In an import, even a single daily file is named without its date.
    """
    found: dict[object, dict[datetime, _File]] = {}
    for number, file in enumerate(file for path in paths for file in _files(path)):
        series = _series(file.path)
        days = found.setdefault(series or number, {})
        if (first := days.setdefault(_day_of(file.path), file)) is not file:
            warnings.warn(f"{file.path}: skipped, as {first.path} is the same day", stacklevel=1)
    logs = []
    for series_or_number, days in found.items():
        files = [days[day] for day in sorted(days)]
        channel, path = _stem(files[0].path), files[0].path
        if isinstance(series_or_number, _Series):
            name = series_or_number.channel
            is_series = is_import or files[1:] or files[0].was_found
            if is_series or name[0] == "#" or path.suffix == ".json":
                channel = name
        logs.append(Log(channel, files))
    return logs


def read_file(path: Path) -> list[Message]:
    return [message for log in find_logs([path]) for message in log.read()]


def _files(path: Path) -> Iterable[_File]:
    if path == Path("-"):
        size = os.fstat(0).st_size if stat.S_ISREG(os.fstat(0).st_mode) else None
        return [_File(PurePath("stdin"), size, lambda: os.fdopen(0, "rb", closefd=False))]
    if path.is_dir():
        found = [file for each in _walk(path) for file in _on_disk(each, was_found=True)]
    else:
        found = list(_on_disk(path, was_found=False))
    if not (files := _with_slack_users(_without_attachments(found))):
        raise InputError(f"{path}: it has no log in it, such as a .txt, .log, .json or .csv file")
    return files


def _walk(folder: Path) -> Iterator[Path]:
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (real := Path(parent).resolve()) in seen:  # a symlink has led here again
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(filter(_is_visible, folders))
        beside = set(names)
        names.sort(key=_oldest_first)
        wanted = (n for n in names if _is_log(n, beside) or n.lower().endswith(".zip"))
        yield from (Path(parent, name) for name in wanted)


def _on_disk(path: Path, was_found: bool) -> Iterator[_File]:
    if path.suffix.lower() == ".zip":
        yield from _in_zip(path)
    elif path.is_fifo():
        yield _File(path, None, lambda: path.open("rb"))
    else:
        path.open("rb").close()  # so that an unreadable file fails before any log is read
        yield _File(path, path.stat().st_size, lambda: path.open("rb"), was_found)


def _in_zip(path: Path) -> Iterator[_File]:
    try:
        zip_file = zipfile.ZipFile(path)
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise InputError(f"{path}: {error}") from None
    members = zip_file.infolist()
    size = sum(each.file_size for each in members)
    if len(members) > MAX_ZIPPED_FILES or size > MAX_UNZIPPED_BYTES:
        raise InputError(
            f"{path}: a zip may unpack to {MAX_UNZIPPED_BYTES // 10**9} GB and "
            f"{MAX_ZIPPED_FILES:,} files; unpack it, and give the folder"
        )

    def open_member(member: zipfile.ZipInfo) -> IO[bytes]:
        try:
            return zip_file.open(member)
        except (zipfile.BadZipFile, RuntimeError) as error:
            raise InputError(f"{path}: {error}") from None

    for member in sorted(members, key=lambda each: _oldest_first(each.filename)):
        inner = PurePath(member.filename.lstrip("/"))
        if all(map(_is_visible, inner.parts)) and _is_log(inner.name, set()):
            yield _File(path / inner, member.file_size, partial(open_member, member), True)


def _without_attachments(files: list[_File]) -> list[_File]:
    """Drop the attachments that Telegram and Element export into folders beside the chat."""
    roots = {file.path.parent for file in files if file.path.name in ("result.json", "export.json")}
    return [file for file in files if roots.isdisjoint(file.path.parents[1:])]


def _with_slack_users(files: list[_File]) -> list[_File]:
    """Give a Slack export's daily files its user list, and drop its root-level JSON files."""
    user_lists = {file.path.parent: file for file in files if file.path.name in _SLACK_USERS}
    roots = {
        *user_lists,
        *(file.path.parent for file in files if file.path.name == "channels.json"),
    }
    users: defaultdict[PurePath, Callable[[], Any]] = defaultdict(lambda: list)
    users |= {root: cache(partial(_load, file)) for root, file in user_lists.items()}
    return [
        replace(f, users=users[f.path.parent.parent])
        for f in files
        if not (f.path.parent in roots and f.path.suffix == ".json" and f.was_found)
    ]


def _load(file: _File) -> Any:
    with file.open() as stream, closing(Source(file.path, stream)) as source:
        return load(source)


def _oldest_first(name: str) -> tuple[str, int]:
    """A sort key by name, which puts the rotated a.log.2 and a.log-20250304 before a.log."""
    if not (rotated := _ROTATED.search(name)):
        return name, 0
    age = int(rotated["number"]) + 1 if rotated["number"] else 10**8 - int(rotated["date"])
    return name[: rotated.start()], -age


def _is_visible(name: str) -> bool:
    return not name.startswith((".", "__MACOSX"))


def _is_log(name: str, beside: set[str]) -> bool:
    """Whether a file is a log. A corpus log's `ascii` copy is skipped if `raw` is beside it."""
    if name.endswith(".ascii.txt"):
        return name.removesuffix("ascii.txt") + "raw.txt" not in beside
    is_corpus_extra = name.endswith((".annotation.txt", ".questions.txt", ".tok.txt"))
    is_other = is_corpus_extra or name.startswith(("LICENSE", "README"))
    return bool(_SUFFIX.search(name) or name.startswith("#")) and _is_visible(name) and not is_other


def _stem(path: PurePath) -> str:
    name = _SUFFIX.sub("", os.fsencode(path.name).decode(errors="replace")) or "log"
    return re.sub(r"^irc\.[^.]+\.(?=#)", "", name)[:MAX_NAME]  # WeeChat adds irc.NETWORK. to a name


def _date_in(path: PurePath) -> tuple[datetime, range] | None:
    """Return a path's last date and its span, as in #shed_20161219.log or 2016/12/19/#shed.txt."""
    for date in reversed(list(_DATE.finditer(path.as_posix()))):
        with suppress(ValueError):
            day = datetime(int(date[1]), int(date[3]), int(date[4]), tzinfo=UTC)
            return day, range(*date.span())
    return None


def _day_of(path: PurePath) -> datetime:
    return date[0] if (date := _date_in(path)) else EPOCH


def _series(path: PurePath) -> _Series | None:
    """Return the series that a daily file belongs to, or None for any other file."""
    suffix, text = _SUFFIX.search(path.name), path.as_posix()
    if not (date := _date_in(path)) or (suffix and suffix["corpus"]):
        return None
    before, after = text[: date[1].start], text[date[1].stop :]
    if "/" in after and not (re.fullmatch(r"/[^/]+", after) and before[-1:] in "/"):
        return None  # the date is only in a folder's name, such as an export's
    before = re.sub(r"(?<![^/])\d{4}/(?:\d\d/)?$", "", before)  # drop year and month folders
    rest = PurePath(before + after)
    name = _SUFFIX.sub("", rest.name.rstrip("-")).strip(" ._-")
    name = name or Path(rest).absolute().parent.name.removesuffix(".zip")
    return _Series(os.path.abspath(before + _SUFFIX.sub("", after)), _stem(PurePath(name or "log")))  # noqa: PTH100
