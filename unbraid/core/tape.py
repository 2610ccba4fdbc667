"""A sliding array, which compiled code can index plainly: no ring, no wrap-around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Records = NDArray[Any]

_SLACK = 32


class Tape:
    """The latest `size` records of an endless array, oldest first."""

    def __init__(self, dtype: np.dtype[Any], size: int) -> None:
        self._size = size
        self._buffer = np.zeros(8, dtype)  # most channels are quiet, so start small
        self._end = 0
        #: A view, good until the next `extend`.
        self.records: Records = self._buffer[:0]

    def extend(self) -> Records:
        """Add one record, all zeros, and return `records`."""
        if self._end == len(self._buffer):
            kept = self.records
            self._end = len(kept)
            self._buffer = np.zeros(min(2 * self._end, self._size + _SLACK), kept.dtype)
            # As bytes, since NumPy copies records a field at a time.
            self._buffer[: self._end].view(np.uint8)[:] = kept.view(np.uint8)
        self._end += 1
        self.records = self._buffer[max(self._end - self._size, 0) : self._end]
        return self.records
