"""One replay on many cores: each channel is threaded, from first to last, by one worker process.

The main process still reads the logs, finds the repeats and keeps the order of the output, so only
who does the threading changes. It reads on while a worker is busy, to find channels for the others,
and what the busy one has yet to do waits on disk.

A worker is sent a block only once it has answered the last, so the two never both wait to send.
"""

import gc
import multiprocessing
import signal
import sys
from collections import deque
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from multiprocessing.connection import Connection, wait
from tempfile import TemporaryFile
from typing import Any

from msgspec import msgpack

from unbraid.batch.drivers import QuickDriver, ReplayDriver
from unbraid.core.deadline import Deadline
from unbraid.core.message import Assignment, ChannelKey, Message
from unbraid.core.scorer import Scorer
from unbraid.driving.driver import Driver
from unbraid.storage.scratch import Scratch

#: Forked workers start at once and share the loaded model, but only Linux forks safely.
START_METHOD = "fork" if sys.platform == "linux" else "spawn"
#: In messages: long enough that a worker is seldom between blocks.
_BLOCK = 2_000
#: The messages that a new channel is expected to bring, so that a burst of them is shared out.
_NEW_CHANNEL = 500

#: None marks the end of a log.
_Block = list[Message | None]
_NewDriver = Callable[[Scratch], QuickDriver]
_pack = msgpack.Encoder().encode
_unpack_block = msgpack.Decoder(_Block).decode
_unpack_answer = msgpack.Decoder(list[Assignment]).decode


class WorkerDriver(ReplayDriver):
    """Hands each message to a QuickDriver in a worker. Final links go straight to `scratch`.

    It is never behind, as its queues are on disk. It cannot `adopt`, so it takes no database.
    """

    def __init__(
        self, scorer: Scorer[Any], deadline: Deadline, scratch: Scratch, jobs: int
    ) -> None:
        super().__init__(scorer, deadline, scratch)
        new_driver = partial(QuickDriver, scorer, deadline)
        _warm_up(Driver(scorer, deadline, Scratch()))
        self._owners: dict[ChannelKey, _Worker] = {}
        self._workers: list[_Worker] = []
        for _ in range(jobs):
            self._workers.append(_Worker(new_driver, [each.pipe for each in self._workers]))

    @property
    def is_waiting(self) -> bool:
        return any(worker.is_busy for worker in self._workers)

    def take(self, key: ChannelKey, message: Message) -> None:
        if (worker := self._owners.get(key)) is None:
            worker = self._owners[key] = min(self._workers, key=lambda each: each.load)
            worker.load += _NEW_CHANNEL
        worker.load += 1
        worker.add(message)
        self._keep_place(key, message)

    def finish(self) -> Iterator[Assignment]:
        for worker in self._workers:
            worker.add(None)
        return iter(())

    def save(self) -> None:
        """Also take what the workers have done, and give them more."""
        super().save()  # first, or a message's place could be saved over its link
        for worker in self._workers:
            if final := worker.exchange():
                self._archive.save(final)

    def wait(self) -> None:
        wait([worker.pipe for worker in self._workers if worker.is_busy])

    def close(self) -> None:
        for worker in self._workers:
            worker.close()


class _Worker:
    """The main process's end of one."""

    def __init__(self, new_driver: _NewDriver, other_pipes: list[Connection]) -> None:
        self.load = 0
        self.is_busy = False
        self._newest: _Block = []
        self._spool = TemporaryFile()  # noqa: SIM115
        self._spooled: deque[tuple[int, int]] = deque()  # each block's offset and size
        context: Any = multiprocessing.get_context(START_METHOD)
        self.pipe, theirs = context.Pipe()
        arguments = new_driver, theirs, [self.pipe, *other_pipes]
        self._process = context.Process(target=_work, args=arguments, daemon=True)
        with theirs, _deaf_to_interrupts():
            self._process.start()

    def add(self, message: Message | None) -> None:
        self._newest.append(message)
        if len(self._newest) == _BLOCK:
            self._spooled.append((self._spool.seek(0, 2), self._spool.write(self._seal())))

    def exchange(self) -> list[Assignment]:
        """Unless it is still at work: the links that it has made final, for its next block."""
        with self._watching():
            if self.is_busy and not self.pipe.poll():
                return []
            answer = self.pipe.recv_bytes() if self.is_busy else None
        self.is_busy = bool(self._spooled or self._newest)
        if self.is_busy:
            block = self._unspool() if self._spooled else self._seal()
            with self._watching():
                self.pipe.send_bytes(block)
        return _unpack_answer(answer) if answer else []

    def close(self) -> None:
        self._process.kill()  # all that it holds is files with no name
        self._process.join()
        self.pipe.close()
        self._spool.close()

    def _seal(self) -> bytes:
        block, self._newest = self._newest, []
        return _pack(block)

    def _unspool(self) -> bytes:
        offset, size = self._spooled.popleft()
        self._spool.seek(offset)
        return self._spool.read(size)

    @contextmanager
    def _watching(self) -> Iterator[None]:
        """A broken pipe must not pass for a closed standard output, which ends a run quietly."""
        try:
            yield
        except (EOFError, OSError):
            self._process.join()
            code = self._process.exitcode
            how = f"was killed by signal {-code}" if code < 0 else f"failed with status {code}"
            raise ChildProcessError(
                f"a worker process {how}; if memory or disk ran out, try fewer --jobs"
            ) from None


class _Outbox(Scratch):
    """A worker's archive, which also keeps the final links that it has not yet sent."""

    def __init__(self) -> None:
        super().__init__()
        self.final: list[Assignment] = []

    def save(self, assignments: Collection[Assignment]) -> None:
        super().save(assignments)
        self.final += (each for each in assignments if each.final)


def _work(new_driver: _NewDriver, pipe: Connection, inherited: list[Connection]) -> None:
    """A worker's whole life. However the main process ends, its pipe closes, and so this ends."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for each in inherited:
        each.close()
    gc.freeze()  # a collection would copy every page that is shared with the main process
    driver = new_driver(outbox := _Outbox())
    with suppress(EOFError, ConnectionError):
        while True:
            for message in _unpack_block(pipe.recv_bytes()):
                if message is None:
                    deque(driver.finish(), maxlen=0)
                else:
                    driver.take(message.key, message)
            driver.save()
            pipe.send_bytes(_pack(outbox.final))
            outbox.final.clear()


def _warm_up(driver: Driver) -> None:
    """Have the model compiled or loaded once, and not by every worker."""
    for name in ("ana", "bo"):
        driver.receive(Message("", name, name, "hello ana", datetime.fromtimestamp(0, UTC)))


@contextmanager
def _deaf_to_interrupts() -> Iterator[None]:
    """Ctrl-C reaches workers too, even as they start. It is the main process's to act on."""
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
