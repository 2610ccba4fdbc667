"""A queue that gathers inputs from all channels, and encodes them in batches on its own thread."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from threading import Condition
from time import monotonic
from typing import Any, Generic, TypeVar

from unbraid.core.errors import BusyError, NoAnswerError

Pair = TypeVar("Pair", bound=Sized)
Encoded = TypeVar("Encoded")
Answer = TypeVar("Answer")

#: This many batches' tokens are sorted together. More would pad less, but delay the oldest.
_SORTED_TOGETHER = 8
#: A budget that was reduced doubles again after this many batches in a row have fitted in memory.
_RECOVERY = 100


@dataclass(frozen=True)
class Limits:
    #: The most tokens in a batch, including padding.
    budget: int
    #: The most tokens that may wait. An empty queue accepts a request of any size.
    capacity: int
    #: How many seconds a request waits for others to fill its batch.
    delay: float = 0.005


def batches(pairs: Sequence[Sized], budget: int) -> Iterator[list[int]]:
    """Yield the pairs' indices, shortest first, in groups that fit the budget when padded."""
    batch: list[int] = []
    for index in sorted(range(len(pairs)), key=lambda index: len(pairs[index])):
        if batch and (len(batch) + 1) * len(pairs[index]) > budget:
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch


@dataclass(eq=False)
class _Request:
    pairs: Sequence[Any]
    postprocess: Callable[[list[Any]], Any]
    tokens: int
    since: float = field(default_factory=monotonic)
    future: Future[Any] = field(default_factory=Future)
    encoded: dict[int, Any] = field(default_factory=dict)
    failure: Exception | None = None

    def finish(self) -> None:
        if self.future.set_running_or_notify_cancel():
            try:
                if self.failure:
                    raise self.failure
                encoded = [self.encoded[index] for index in range(len(self.pairs))]
                self.future.set_result(self.postprocess(encoded))
            except MemoryError:
                self.future.set_exception(NoAnswerError("out of memory"))
            except Exception as error:
                self.future.set_exception(error)


class BatchQueue(Generic[Pair, Encoded]):
    """`encode` must return a result for each pair of a batch, or raise MemoryError."""

    def __init__(self, encode: Callable[[list[Pair]], Sequence[Encoded]], limits: Limits) -> None:
        self._encode = encode
        self._limits = limits
        self._budget = limits.budget  # it shrinks to what memory allows
        self._fitted = 0
        self._serving = False
        self._waiting: deque[_Request] = deque()
        self._tokens = 0
        self._arrival = Condition()
        self._worker = ThreadPoolExecutor(1, "unbraid-encoder")

    def submit(
        self, pairs: Sequence[Pair], postprocess: Callable[[list[Encoded]], Answer]
    ) -> Future[Answer]:
        """Return at once. `postprocess` runs on the queue's thread. Cancelling skips the rest."""
        request = _Request(pairs, postprocess, sum(map(len, pairs)))
        with self._arrival:
            if self._waiting and self._tokens + request.tokens > self._limits.capacity:
                request.future.set_exception(BusyError("the queue is full"))
            else:
                self._waiting.append(request)
                self._tokens += request.tokens
                self._arrival.notify()
                if not self._serving:
                    self._serving = True
                    self._worker.submit(self._serve)
        return request.future

    def _serve(self) -> None:
        while requests := self._gather():
            slots = [(each, index) for each in requests for index in range(len(each.pairs))]
            for batch in batches([each.pairs[index] for each, index in slots], self._budget):
                self._run([slots[index] for index in batch])
            for request in requests:
                request.finish()

    def _gather(self) -> list[_Request]:
        """Take the oldest requests, once they fill a batch or the first has waited its delay."""
        with self._arrival:
            if self._tokens:
                left = self._waiting[0].since + self._limits.delay - monotonic()
                self._arrival.wait_for(lambda: self._tokens >= self._budget, left)
            requests, room = [], _SORTED_TOGETHER * self._budget
            while self._waiting and room > 0:
                requests.append(request := self._waiting.popleft())
                self._tokens -= request.tokens
                room -= request.tokens
            self._serving = bool(requests)
            return requests

    def _run(self, slots: list[tuple[_Request, int]]) -> None:
        slots = [slot for slot in slots if not (slot[0].future.cancelled() or slot[0].failure)]
        pairs = [request.pairs[index] for request, index in slots]
        if not pairs:
            return
        try:
            for (request, index), result in zip(slots, self._encode(pairs), strict=True):
                request.encoded[index] = result
        except Exception as error:
            if len(slots) == 1 or not isinstance(error, MemoryError):
                for request, _ in slots:
                    request.failure = error
                return
        else:
            self._fitted += 1
            if self._fitted % _RECOVERY == 0:
                self._budget = min(2 * self._budget, self._limits.budget)
            return
        # Retry outside the `except` block, where the traceback no longer holds the batch's memory.
        half = len(slots) // 2
        self._budget, self._fitted = min(self._budget, half * len(pairs[-1])), 0
        self._run(slots[:half])
        self._run(slots[half:])
