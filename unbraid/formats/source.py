"""Reads the text or the bytes of one log file, which may be gzipped."""

import gzip
import io
import lzma
import re
import tempfile
import warnings
import zlib
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path, PurePath
from typing import IO, AnyStr, Self, cast
from zipfile import BadZipFile

from unbraid.core.errors import InputError, writing_temporary_file
from unbraid.formats.files.pipe import Pipe
from unbraid.formats.files.unpacking import Gunzipped

#: The longest line and the longest JSON document, in characters. A document is read whole.
MAX_LINE, MAX_DOCUMENT = 1_000_000, 500_000_000
#: The most bytes that are copied from a pipe, a gzip or a zip to a temporary file.
MAX_COPIED = 4_000_000_000
#: The most blank lines or empty rows in a row. A spreadsheet may save 1,048,576 of them.
MAX_BLANK_LINES = 1_100_000
#: A document may have this many commas and opening brackets, and one more for every five
#: characters. Each costs far more memory than a character does, and chat has one in ten or fewer.
FREE_VALUES = 1_000_000

#: A zero-based line number, and the line without its ending.
Line = tuple[int, str]

#: These are trimmed from the ends of a line.
BLANKS = " \t\n\ufeff\xa0"

NOT_UTF8 = re.compile("[\udc80-\udcff]+")
SAVE_AS = "this is not UTF-8 text; save it as UTF-8"


class NoLogError(InputError):
    """The file is of no known format."""


class Source:
    """A file's text, which can be peeked at and then read once. Errors name the file by `path`."""

    def __init__(self, path: PurePath, stream: IO[bytes], zipped_size: int | None = None) -> None:
        self.path = path
        #: Takes a cause and a warning. A folder's reader replaces it, to gather those of one cause.
        self.warn: Callable[[str, str], None] = lambda _, text: warnings.warn(text, stacklevel=1)
        self._pipe = None if stream.seekable() else Pipe(cast("io.BufferedReader", stream))
        stream = io.BufferedReader(self._pipe) if self._pipe else stream
        magic = self._read(cast("io.BufferedReader", stream).peek, 4)[:4]
        if magic == b"PK\3\4":
            raise InputError(f"{path}: give a zip by its name, which must end in .zip")
        if magic in (b"\xfd7zX", b"(\xb5/\xfd", b"BZh9", b"7z\xbc\xaf"):
            raise InputError(f"{path}: only gzip and zip are read; unpack it first")
        if magic[:2] == b"\x1f\x8b":
            stream = io.BufferedReader(Gunzipped(path, stream, zipped_size))
        self._bytes = cast("io.BufferedReader", stream)
        self._text = io.TextIOWrapper(stream, encoding="utf-8-sig", errors="surrogateescape")
        self._peeked: deque[str] = deque()

    def close(self) -> None:
        self._text.close()

    def first_bytes(self, count: int) -> bytes:
        """Preview the first bytes. This works only until some text has been read or peeked at."""
        return self._read(self._bytes.peek, count)[:count]

    @contextmanager
    def seekable(self) -> Iterator[IO[bytes]]:
        """Give the bytes as a file that is quick to seek in, which a zip's member is not."""
        if isinstance(self._bytes, io.BufferedReader) and self._bytes.seekable():
            yield self._bytes
            return
        with writing_temporary_file(), tempfile.TemporaryFile() as copy:
            while chunk := self._read(self._bytes.read, 1 << 20):
                if copy.tell() + copy.write(chunk) > MAX_COPIED:
                    raise InputError(
                        f"{self.path}: it is over {MAX_COPIED // 10**9} GB; give it as a plain file"
                    )
            yield copy

    def pauses_after(self, lines: int) -> bool:
        """Whether this is a live pipe that holds no more than this many lines for now."""
        return self._pipe is not None and self._pipe.pauses_after(lines)

    def peek(self, count: int, shows_pauses: bool = False) -> Iterator[str]:
        """Preview up to `count` non-blank lines. They are read lazily, as a pipe may be slow.

        With `shows_pauses`, an empty string comes before each wait for a pipe.
        """
        seen, at = 0, 0
        while seen < count and at < 1000 + count:
            if at == len(self._peeked):
                if shows_pauses and self.pauses_after(at):
                    yield ""
                self._peeked.append(self._read(self._text.readline, MAX_LINE + 1))
            if not (raw := self._peeked[at]):
                return
            at += 1
            if line := _trimmed(raw):
                seen += 1
                yield line

    def lines(self, as_written: bool = False, cuts: bool = False) -> Iterator[Line]:
        """Yield the non-blank lines with their numbers. Bytes that are not UTF-8 become U+FFFD.

        With `as_written`, blank lines and indentation stay, and too long a line is cut short.
        `cuts` asks only for the last of these.
        """
        damaged = first = last = 0
        for number, raw in self._raw_lines(cuts=as_written or cuts):
            if line := raw.rstrip(BLANKS) if as_written else _trimmed(raw):
                last = number
            elif number - last > MAX_BLANK_LINES:
                raise self.too_blank(number)
            if line or as_written:
                if not line.isascii() and NOT_UTF8.search(line):
                    line = NOT_UTF8.sub("\ufffd", line)
                    damaged, first = damaged + 1, first or number + 1
                yield number, line
        if damaged:
            self.warn(
                "encoding",
                f"{self.path}: {damaged} line(s) lost bytes that are not UTF-8; the first is line "
                f"{first}. To keep them, save it as UTF-8",
            )

    def exact_lines(self) -> Iterator[Line]:
        """Yield every line with its ending. Bytes that are not UTF-8 are left for `NOT_UTF8`."""
        return self._raw_lines()

    def document(self) -> str:
        chunks, size, values = [], 0, 0
        chunk = "".join(self._peeked) or self._read(self._text.read, 1 << 20)
        while chunk:
            chunks.append(chunk)
            size, values = size + len(chunk), values + sum(map(chunk.count, ",[{"))
            if size > MAX_DOCUMENT:
                raise self.too_large()
            if values > FREE_VALUES + size // 5:
                raise InputError(f"{self.path}: it is mostly empty or tiny values, and is not chat")
            chunk = self._read(self._text.read, 1 << 20)
        text = "".join(chunks)
        if wrong := NOT_UTF8.search(text):
            raise self.error(text.count("\n", 0, wrong.start()), SAVE_AS)
        return text

    def place(self, number: int) -> str:
        return f"{self.path}, line {number + 1}"

    def error(self, number: int, reason: str) -> InputError:
        return InputError(f"{self.place(number)}: {reason}")

    def too_blank(self, number: int) -> InputError:
        return self.error(number, f"over {MAX_BLANK_LINES:,} lines in a row are empty")

    def too_large(self) -> InputError:
        return InputError(
            f"{self.path}: a JSON file may be at most {MAX_DOCUMENT // 10**6} MB; export fewer days"
        )

    def _raw_lines(self, cuts: bool = False) -> Iterator[Line]:
        # str.splitlines() would also split at control characters that real logs contain.
        number, peeked, readline = 0, self._peeked, self._text.readline
        while raw := peeked.popleft() if peeked else self._read(readline, MAX_LINE + 1):
            rest = raw
            while len(rest) > MAX_LINE and not rest.endswith("\n"):
                if not cuts:
                    raise self.error(number, f"the line is longer than {MAX_LINE:,} characters")
                rest = peeked.popleft() if peeked else self._read(readline, MAX_LINE + 1)
            yield number, raw
            number += 1

    def _read(self, method: Callable[[int], AnyStr], size: int) -> AnyStr:
        try:
            return method(size)
        except (BadZipFile, EOFError, gzip.BadGzipFile, lzma.LZMAError, zlib.error) as error:
            raise InputError(f"{self.path}: it is cut short or damaged: {error}") from None

    @classmethod
    @contextmanager
    def open(cls, path: Path) -> Iterator[Self]:
        with path.open("rb") as stream, closing(cls(path, stream)) as source:
            yield source


def _trimmed(line: str) -> str:
    return line.strip(BLANKS)
