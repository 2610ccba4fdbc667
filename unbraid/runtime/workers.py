"""Replay on several cores. Each channel is linked, from first to last, by one worker's engine.

The main process still reads the logs, finds repeats and orders the output. It reads on while a
worker is busy, to find channels for the others, and the busy one's next blocks wait on disk.
"""

import gc
import multiprocessing
import os
import signal
import sys
from collections import deque
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, ProcessPoolExecutor, wait
from contextlib import suppress
from datetime import UTC, datetime
from tempfile import TemporaryFile, gettempdir
from threading import Thread
from typing import Any

from msgspec import msgpack

from unbraid.core.deadline import Deadline
from unbraid.core.errors import writing_to
from unbraid.core.message import Assignment, ChannelKey, Message
from unbraid.core.scorer import Scorer
from unbraid.runtime.engine import Engine, LinkStore, link_all

#: Forked workers start at once and share the loaded model, but only Linux forks safely.
START_METHOD = "fork" if sys.platform == "linux" else "spawn"
#: A worker is sent this many messages at a time.
_BLOCK = 2_000
#: A new channel is expected to bring this many messages, so a burst of new ones is shared out.
_NEW_CHANNEL = 500

#: None marks the end of a log.
_Block = list[Message | None]
_pack = msgpack.Encoder().encode
# In a worker process, these are its engine and the changes that it has not yet sent back.
_engine: Engine
_changes: list[Assignment] = []


class WorkerPool:
    """Offers the methods of `Engine` that replay uses. Only final links reach the store."""

    def __init__(
        self, scorer: Scorer[Any], deadline: Deadline, store: LinkStore, jobs: int
    ) -> None:
        # One message makes the model load its machine code now, and not in every worker.
        link_all([Message("", "", "ana", "hello", datetime.now(UTC))], scorer, deadline)
        self._store = store
        self._owners: dict[ChannelKey, _Worker] = {}
        self._workers = [_Worker(scorer, deadline) for _ in range(jobs)]

    @property
    def backlog(self) -> int:
        """How many blocks are under way."""
        return sum(len(worker.results) for worker in self._workers)

    def add(self, messages: Sequence[Any]) -> None:
        self._store.save([*map(Assignment.pending, messages)])
        for message in messages:
            if (worker := self._owners.get(key := message.key)) is None:
                worker = self._owners[key] = min(self._workers, key=lambda each: each.load)
                worker.load += _NEW_CHANNEL
            worker.load += 1
            worker.add(message)

    def finish(self) -> None:
        for worker in self._workers:
            worker.add(None)

    def save(self) -> None:
        """Store the links that the workers have made, and give them their next blocks."""
        try:
            for worker in self._workers:
                self._store.save(worker.exchange())
        except BrokenExecutor:
            raise ChildProcessError(
                "a worker process was killed; if memory ran out, try fewer --jobs"
            ) from None

    def wait(self) -> None:
        wait([w.results[0] for w in self._workers if w.results], return_when=FIRST_COMPLETED)

    def close(self) -> None:
        for worker in self._workers:
            worker.executor.shutdown(cancel_futures=True)
            with suppress(OSError):  # On a full disk, it tries the failed write again.
                worker.spool.close()


class _Worker:
    """A pool of one process, since a channel's blocks must all go to the same engine."""

    def __init__(self, scorer: Scorer[Any], deadline: Deadline) -> None:
        self.load = 0
        self.spool = TemporaryFile()  # noqa: SIM115
        self._spooled: deque[tuple[int, int]] = deque()  # The offset and size of each block.
        self._newest: _Block = []
        context = multiprocessing.get_context(START_METHOD)
        self.executor = ProcessPoolExecutor(1, context, _start, (scorer, deadline))
        # The worker starts now and inherits SIG_IGN, so only the main process handles Ctrl-C.
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            self.results = deque([self.executor.submit(_link_block, _pack([]))])
        finally:
            signal.signal(signal.SIGINT, handler)

    def add(self, message: Message | None) -> None:
        self._newest.append(message)
        if len(self._newest) == _BLOCK:
            self._spool_newest()

    def exchange(self) -> list[Assignment]:
        """Return the final links of the blocks that are done, and keep two blocks under way."""
        final: list[Assignment] = []
        while self.results and self.results[0].done():
            final += msgpack.decode(self.results.popleft().result(), type=list[Assignment])
        if self._newest and not (self._spooled or self.results):
            self._spool_newest()
        while self._spooled and len(self.results) < 2:
            offset, size = self._spooled.popleft()
            self.spool.seek(offset)
            self.results.append(self.executor.submit(_link_block, self.spool.read(size)))
        return final

    def _spool_newest(self) -> None:
        with writing_to(gettempdir()):
            offset = self.spool.seek(0, os.SEEK_END)
            self._spooled.append((offset, self.spool.write(_pack(self._newest))))
            self.spool.flush()
        self._newest = []


def _start(scorer: Scorer[Any], deadline: Deadline) -> None:
    global _engine
    _engine = Engine(scorer, deadline, on_change=_changes.extend)
    gc.freeze()  # A collection would copy every page that is shared with the main process.
    Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """A pool's process would otherwise live on if the main process were killed."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _link_block(block: bytes) -> bytes:
    messages: list[Message] = []
    for message in msgpack.decode(block, type=_Block):
        if message is None:
            _engine.add(messages)
            _engine.finish()
            messages = []
        else:
            messages.append(message)
    _engine.add(messages)
    _engine.save()
    final = _pack([each for each in _changes if each.final])
    _changes.clear()
    return final
