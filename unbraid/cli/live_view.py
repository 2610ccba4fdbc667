"""`run --show`: chat on standard output, which must never hold up or end the daemon."""

import queue
import sys
import threading
from contextlib import suppress

from unbraid.core.message import Assignment
from unbraid.outputs.text import Transcript

_BACKLOG = 1000


class LiveView:
    """Lines that the reader is too slow for are not shown. They are stored all the same."""

    def __init__(self) -> None:
        self._queue: queue.Queue[Assignment] = queue.Queue(_BACKLOG)
        threading.Thread(target=self._print, daemon=True).start()

    def __call__(self, assignments: list[Assignment]) -> None:
        with suppress(queue.Full):
            for assignment in assignments:
                self._queue.put_nowait(assignment)

    def _print(self) -> None:
        render = Transcript(sys.stdout)
        # Not through sys.stdout, whose lock Python waits for as it exits.
        with suppress(OSError), open(sys.stdout.fileno(), "wb", 0, closefd=False) as out:
            while True:
                out.write(render(self._queue.get()).encode() + b"\n")
