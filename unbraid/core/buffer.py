"""A sliding array. Unlike a ring buffer it never wraps, so compiled code can index it directly."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

_SLACK = 32


class RecordBuffer:
    """Holds the latest `size` records that were added, oldest first. It starts with `count`."""

    def __init__(self, dtype: np.dtype[Any], size: int, count: int = 0) -> None:
        self._size = size
        room = 8 if count < 8 else _SLACK if count < _SLACK else size + _SLACK
        #: The raw bytes of the array. The newest record is number `end - 1`.
        self.memory = bytearray(room * dtype.itemsize)  # It starts small, as most channels do.
        self.end = count
        self._buffer = np.frombuffer(self.memory, dtype)
        #: A view of the latest records, which is valid until the next call of `extend`.
        self.records: Array = self._buffer[:count]

    def extend(self) -> Array:
        """Add one record, all zeros, and return `records`."""
        if self.end == len(self._buffer):
            self._compact()
        self.end = end = self.end + 1
        self.records = self._buffer[end - self._size if end > self._size else 0 : end]
        return self.records

    def _compact(self) -> None:
        """Move the records to the front. Grow only twice, or many buffers would fragment memory."""
        dtype, self.end = self.records.dtype, len(self.records)
        kept = self.memory[-self.end * dtype.itemsize :]
        room = _SLACK if len(self._buffer) < _SLACK else self._size + _SLACK
        if room != len(self._buffer):
            self.memory = bytearray(room * dtype.itemsize)
            self._buffer = np.frombuffer(self.memory, dtype)
        self.memory[:] = kept.ljust(len(self.memory), b"\0")
