"""Unpacks gzip, and refuses what unpacks to far more than chat does."""

import gzip
import io
from pathlib import PurePath
from typing import IO, Any, cast

from unbraid.core.errors import InputError

#: A file may unpack to this many bytes, plus MAX_RATIO times its packed size. Logs shrink to about
#: a quarter, and indented exports to about a twelfth.
FREE_BYTES, MAX_RATIO = 10_000_000, 200


def excess(size: int, packed_size: int) -> int:
    """Return how many of the free bytes a file needs."""
    return max(0, size - MAX_RATIO * packed_size)


def too_packed(path: PurePath) -> InputError:
    return InputError(
        f"{path}: it unpacks to over {MAX_RATIO} times its size; if it is chat, unpack it first"
    )


class _Counted:
    """Counts the bytes that are read, since a pipe has no size."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self.count = stream, 0

    def read(self, size: int) -> bytes:
        data = self._stream.read(size)
        self.count += len(data)
        return data


class Gunzipped(io.RawIOBase):
    """The content of a gzip. If that is a zip's member, `zipped_size` is its size in the zip."""

    def __init__(self, path: PurePath, stream: IO[bytes], zipped_size: int | None) -> None:
        self._path, self._zipped_size, self._size = path, zipped_size, 0
        self._packed = _Counted(stream)
        self._gzip = gzip.GzipFile(fileobj=cast("IO[bytes]", self._packed), mode="rb")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._gzip.readinto1(buffer)
        self._size += count
        packed = min(self._packed.count, self._zipped_size or self._packed.count)
        if excess(self._size, packed) > FREE_BYTES:
            raise too_packed(self._path)
        return count
