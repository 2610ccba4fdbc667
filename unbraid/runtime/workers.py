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
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from datetime import UTC, datetime
from multiprocessing.connection import Connection
from tempfile import TemporaryFile
from traceback import format_exc
from typing import Any

from msgspec import msgpack

from unbraid.core.deadline import Deadline
from unbraid.core.errors import writing_temporary_file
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
    def queued(self) -> int:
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
        for worker in self._workers:
            self._store.save(worker.exchange())

    def wait(self) -> None:
        wait([w.results[0] for w in self._workers if w.results], return_when=FIRST_COMPLETED)

    def close(self) -> None:
        for worker in self._workers:
            worker.close()


class _Worker:
    """One process, and the blocks that wait for it.

    `ProcessPoolExecutor` is not used, since it waits for ever if its process is killed in the
    middle of an answer. Here only the worker holds its end of the pipe, so its death closes it.
    """

    def __init__(self, scorer: Scorer[Any], deadline: Deadline) -> None:
        self.load = 0
        self.results: deque[Future[bytes]] = deque()
        self._spool = TemporaryFile()  # noqa: SIM115
        self._spooled: deque[tuple[int, int]] = deque()  # The offset and size of each block.
        self._newest: _Block = []
        # A block is larger than the pipe, so each direction has a thread that can wait.
        self._sender, self._receiver = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        context: Any = multiprocessing.get_context(START_METHOD)
        self._pipe, theirs = context.Pipe()
        arguments = theirs, self._pipe, scorer, deadline
        self._process = context.Process(target=_work, args=arguments, daemon=True)
        # The worker inherits SIG_IGN, so only the main process handles Ctrl-C.
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            self._process.start()
        finally:
            signal.signal(signal.SIGINT, handler)
            theirs.close()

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
            self._spool.seek(offset)
            self._sender.submit(self._pipe.send_bytes, self._spool.read(size))
            self.results.append(self._receiver.submit(self._receive))
        return final

    def close(self) -> None:
        self._process.kill()
        self._process.join()
        self._sender.shutdown()
        self._receiver.shutdown()
        self._pipe.close()
        with suppress(OSError):  # On a full disk, it tries the failed write again.
            self._spool.close()

    def _receive(self) -> bytes:
        try:
            answer: bytes | Exception = self._pipe.recv()
        except (EOFError, OSError):
            raise ChildProcessError(
                "a worker process was killed; if memory ran out, try fewer --jobs"
            ) from None
        if isinstance(answer, Exception):
            raise answer
        return answer

    def _spool_newest(self) -> None:
        with writing_temporary_file():
            offset = self._spool.seek(0, os.SEEK_END)
            self._spooled.append((offset, self._spool.write(_pack(self._newest))))
            self._spool.flush()
        self._newest = []


def _work(pipe: Connection, other_end: Connection, scorer: Scorer[Any], deadline: Deadline) -> None:
    """Answer each block with its final links, until the main process has gone."""
    other_end.close()
    changes: list[Assignment] = []
    engine = Engine(scorer, deadline, on_change=changes.extend)
    gc.freeze()  # A collection would copy every page that is shared with the main process.
    with suppress(EOFError, OSError):
        while block := pipe.recv_bytes():
            try:
                _link(engine, msgpack.decode(block, type=_Block))
            except Exception as error:
                error.add_note(format_exc())
                pipe.send(error)
            else:
                pipe.send(_pack([each for each in changes if each.final]))
                changes.clear()


def _link(engine: Engine, block: _Block) -> None:
    messages: list[Message] = []
    for message in block:
        if message is None:
            engine.add(messages)
            engine.finish()
            messages = []
        else:
            messages.append(message)
    engine.add(messages)
    engine.save()
