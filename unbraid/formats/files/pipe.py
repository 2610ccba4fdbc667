"""Tells whether the next line of a pipe has yet to be written."""

import io
import select
from typing import Any

#: A pipe that stays empty for this many seconds has paused.
_PAUSE = 0.2


class Pipe(io.RawIOBase):
    """Counts the lines that pass through it, as those in a reader's buffer need no waiting for."""

    def __init__(self, stream: io.BufferedReader) -> None:
        self._stream = stream
        self._lines = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._stream.read1(len(buffer))
        buffer[: len(data)] = data
        self._lines += data.count(b"\n")
        return len(data)

    def pauses_after(self, lines: int) -> bool:
        try:
            return self._lines == lines and not select.select([self._stream], [], [], _PAUSE)[0]
        except OSError:  # Windows cannot wait for a pipe
            return True
