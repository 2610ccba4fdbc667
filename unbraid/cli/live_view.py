"""Prints chat for `run --show`, from a thread, so that output never blocks or ends the daemon."""

import queue
import sys
import threading
from contextlib import suppress

from unbraid.core.message import Assignment
from unbraid.outputs.text import Transcript

_BACKLOG = 1000


class LiveView:
    """If the reader is too slow, lines are skipped. Their messages are still stored."""

    def __init__(self) -> None:
        self._queue: queue.Queue[Assignment] = queue.Queue(_BACKLOG)
        threading.Thread(target=self._print, daemon=True).start()

    def __call__(self, assignments: list[Assignment]) -> None:
        with suppress(queue.Full):
            for assignment in assignments:
                self._queue.put_nowait(assignment)

    def _print(self) -> None:
        render = Transcript(sys.stdout)
        # This bypasses sys.stdout, since Python waits for that object's lock when it exits.
        with suppress(OSError), open(sys.stdout.fileno(), "wb", 0, closefd=False) as out:
            while True:
                out.write(render(self._queue.get()).encode() + b"\n")
