"""A sliding array, which compiled code can index plainly: no ring, no wrap-around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

_SLACK = 32


class RecordBuffer:
    """The latest `size` records of an endless array, oldest first."""

    def __init__(self, dtype: np.dtype[Any], size: int) -> None:
        self._size = size
        #: The bytes of the records, which stop at the `end`th.
        self.memory = bytearray(8 * dtype.itemsize)  # most channels are quiet, so start small
        self.end = 0
        self._buffer = np.frombuffer(self.memory, dtype)
        #: A view, good until the next `extend`.
        self.records: Array = self._buffer[:0]

    def extend(self) -> Array:
        """Add one record, all zeros, and return `records`."""
        if self.end == len(self._buffer):
            self._move()
        self.end = end = self.end + 1
        self.records = self._buffer[end - self._size if end > self._size else 0 : end]
        return self.records

    def _move(self) -> None:
        """It grows only twice, and then slides in place, or many tapes would fragment the heap."""
        dtype, self.end = self.records.dtype, len(self.records)
        kept = self.memory[-self.end * dtype.itemsize :]
        room = _SLACK if len(self._buffer) < _SLACK else self._size + _SLACK
        if room != len(self._buffer):
            self.memory = bytearray(room * dtype.itemsize)
            self._buffer = np.frombuffer(self.memory, dtype)
        self.memory[:] = kept.ljust(len(self.memory), b"\0")
