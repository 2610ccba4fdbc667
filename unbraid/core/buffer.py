"""A sliding array. Unlike a ring buffer it never wraps, so compiled code can index it directly."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

#: The most records that a buffer has room for after its newest.
SLACK = 32
_PIECE = 2048


def in_pieces(data: bytes) -> list[bytes]:
    """Cut bytes that will be kept for long, as blocks of all sizes would fragment memory."""
    return [data[at : at + _PIECE] for at in range(0, len(data), _PIECE)]


class RecordBuffer:
    """Holds the latest `size` records that were added, oldest first. It starts with `count`."""

    #: The raw bytes of the array. The newest record is number `end - 1`.
    memory: bytearray
    end: int
    #: A view of the latest records, which is valid until the buffer is next called.
    records: Array
    _buffer: Array

    def __init__(self, dtype: np.dtype[Any], size: int, count: int = 0) -> None:
        self._size = size
        self._allocate(dtype, count, count)

    def extend(self) -> Array:
        """Add one record, and return `records`. It is all zeros, unless `with_next` filled it."""
        if self.end == self._room:
            self._compact(1)
        self.end = end = self.end + 1
        self.records = self._buffer[end - self._size if end > self._size else 0 : end]
        return self.records

    def with_next(self, count: int) -> Array:
        """Return `records` and the next `count`, at most SLACK, which the caller may fill early."""
        if self.end + count > self._room:
            self._compact(count)
        return self._buffer[self.end - len(self.records) : self.end + count]

    def _compact(self, more: int) -> None:
        """Move the records to the front, and make room for `more`."""
        dtype, count = self.records.dtype, len(self.records)
        end, length = self.end * dtype.itemsize, count * dtype.itemsize
        kept = memoryview(self.memory)[end - length : end]
        if count + more > self._room:
            self._allocate(dtype, count, count + more)
        memory = memoryview(self.memory)
        memory[:length], memory[length:] = kept, bytes(len(memory) - length)
        self.end, self.records = count, self._buffer[:count]

    def _allocate(self, dtype: np.dtype[Any], count: int, needed: int) -> None:
        """Start small, as most channels do. Use only three sizes, or memory would fragment."""
        self._room: int = 8 if needed <= 8 else SLACK if needed <= SLACK else self._size + SLACK
        self.memory = bytearray(self._room * dtype.itemsize)
        self.end = count
        self._buffer = np.frombuffer(self.memory, dtype)
        self.records = self._buffer[:count]
