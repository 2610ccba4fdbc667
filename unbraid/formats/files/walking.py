"""Lists the files that may be logs, in a folder or a zip."""

import os
import re
import stat
import zipfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath
from typing import IO, Any

from unbraid.core.errors import InputError
from unbraid.formats.files import unpacking
from unbraid.formats.files.series import ROTATION, SUFFIX
from unbraid.formats.source import Source

MAX_UNZIPPED_BYTES = 4_000_000_000
MAX_ZIPPED_FILES = 1_000_000

_ROTATED = re.compile(rf"{ROTATION}(?:\.gz)?$")
#: Matches a name that ends in a date, as Eggdrop's shed.log.04Mar2025 does.
_ENDS_IN_DATE = re.compile(
    r"(?:\.(?:log|txt)[._-](?:\d\d[a-z]{3}\d{4}|\d{4}(?:[._-]?\d\d){0,2})"
    r"|^[^.]*(?<![a-z\d])(?:19|20)\d\d-?[01]\d-?[0-3]\d)(?:\.gz)?$",
    re.IGNORECASE,
)
_CORPUS_EXTRAS = (".annotation.txt", ".questions.txt", ".asked.txt", ".tok.txt")
_UTF8_FLAG = 0x800


@dataclass(frozen=True)
class File:
    path: PurePath
    #: The size is None for a pipe, whose lines may arrive slowly.
    size: int | None
    open: Callable[[], IO[bytes]]
    #: Whether the file was found in a folder or zip, rather than named by the user.
    was_found: bool = False
    #: For a zip's member, this is its size in the zip.
    zipped_size: int | None = None
    #: The name of its channel, if an export's layout gives one.
    channel: str | None = None
    #: The file that lists the users of a Slack export.
    users: "File | None" = None

    @contextmanager
    def source(self) -> Iterator[Source]:
        with self.open() as stream, closing(Source(self.path, stream, self.zipped_size)) as source:
            yield source


def list_files(path: Path) -> list[File]:
    """What cannot be opened in a folder is listed too, and raises its error when it is read."""
    if path == Path("-"):
        size = os.fstat(0).st_size if stat.S_ISREG(os.fstat(0).st_mode) else None
        return [File(PurePath("stdin"), size, lambda: os.fdopen(0, "rb", closefd=False))]
    if path.is_dir():
        return list(_in_folder(path))
    if path.is_fifo():
        return [File(path, None, lambda: path.open("rb"))]
    path.open("rb").close()  # so that an unreadable file fails before any log is read
    if path.name.endswith(".annotation.txt"):  # Labels stand for their log, as in `evaluate`.
        name = path.name.removesuffix("annotation.txt")
        copies = (path.with_name(f"{name}{copy}.txt") for copy in ("raw", "ascii"))
        path = next(filter(Path.is_file, copies), path)
    return list(_on_disk(path, was_found=False))


def _in_folder(folder: Path) -> Iterator[File]:
    seen, errors = set(), list[OSError]()
    for parent, folders, names in os.walk(folder, onerror=errors.append, followlinks=True):
        if (real := Path(parent).resolve()) in seen:  # a symlink has led here again
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(filter(_is_visible, folders))
        beside = set(names)
        for name in sorted(names, key=_oldest_first):
            if _is_log(name, beside) or (name.lower().endswith(".zip") and _is_visible(name)):
                path = Path(parent, name)
                try:
                    if not stat.S_ISREG(path.stat().st_mode):
                        raise InputError(f"{path}: it is not a regular file")
                    yield from _on_disk(path, was_found=True)
                except (InputError, OSError) as error:
                    yield _unreadable(path, error)
    yield from (_unreadable(PurePath(error.filename), error) for error in errors)


def _unreadable(path: PurePath, error: Exception) -> File:
    def fail() -> Any:
        raise error

    return File(path, 0, fail, was_found=True)


def _on_disk(path: Path, was_found: bool) -> Iterator[File]:
    if path.suffix.lower() == ".zip":
        yield from _in_zip(path)
    else:
        yield File(path, path.stat().st_size, lambda: path.open("rb"), was_found)


def _in_zip(path: Path) -> Iterator[File]:
    try:
        zip_file = zipfile.ZipFile(path)
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise InputError(f"{path}: {error}") from None
    members = zip_file.infolist()
    named = sorted(((_name_of(m), m) for m in members), key=lambda each: _oldest_first(each[0]))
    beside = {name.rpartition("/")[2] for name, _ in named}
    logs = [
        (path / inner, member)
        for name, member in named
        if all(map(_is_visible, (inner := PurePath(name.lstrip("/"))).parts))
        and _is_log(inner.name, beside)
        and not name.endswith("/")
    ]
    size = sum(member.file_size for _, member in logs)
    if len(members) > MAX_ZIPPED_FILES or size > MAX_UNZIPPED_BYTES:
        raise InputError(
            f"{path}: a zip may unpack to {MAX_UNZIPPED_BYTES // 10**9} GB and "
            f"{MAX_ZIPPED_FILES:,} files; unpack it, and give the folder"
        )

    def open_member(place: PurePath, member: zipfile.ZipInfo) -> IO[bytes]:
        try:
            return zip_file.open(member)
        except (zipfile.BadZipFile, RuntimeError, ValueError) as error:
            reason = "it needs a password" if member.flag_bits & 1 else error
            raise InputError(f"{place}: {reason}") from None

    free = unpacking.FREE_BYTES  # The members share these, so that many small ones gain nothing.
    for place, member in logs:
        if (excess := unpacking.excess(member.file_size, member.compress_size)) > free:
            yield _unreadable(place, unpacking.too_packed(place))
        else:
            free -= excess
            opener = partial(open_member, place, member)
            yield File(place, member.file_size, opener, True, member.compress_size)


def _name_of(member: zipfile.ZipInfo) -> str:
    """Older Windows programs put backslashes between folders."""
    name = member.filename.replace("\\", "/")
    return name if member.flag_bits & _UTF8_FLAG else as_utf8(name)


def as_utf8(name: str) -> str:
    """Mend a name that a zip held in UTF-8 without saying so, and that was read as CP437."""
    with suppress(UnicodeError):
        return name.encode("cp437").decode()
    return name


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
    if not _is_visible(name) or name.endswith(_CORPUS_EXTRAS):
        return False
    if name.endswith(".ascii.txt"):
        return name.removesuffix("ascii.txt") + "raw.txt" not in beside
    is_named_so = SUFFIX.search(name) or name.startswith("#") or _ENDS_IN_DATE.search(name)
    return bool(is_named_so) and not name.startswith(("LICENSE", "README"))
