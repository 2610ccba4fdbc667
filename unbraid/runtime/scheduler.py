"""Runs the engine's jobs, so that a channel that waits for a slow scorer holds up no other."""

from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from time import monotonic
from typing import Any

from unbraid.core.errors import BusyError, NoAnswerError, describe
from unbraid.core.message import ChannelKey
from unbraid.core.scorer import Prediction, ScoreRequest, SlowScorer

#: How many channels may wait for a slow scorer at once, if there is no timeout.
MAX_WAITING_CHANNELS = 64
#: With a timeout, the slow scorer is not waited for while more jobs than this are queued.
MAX_QUEUED = 5_000
TOO_SLOW = "too slow"

Job = Generator[ScoreRequest[Any], Sequence[Prediction], None]
#: Called for each slow request, with the reason why the quick model decided it, or with None.
OnAnswer = Callable[[str | None], None]


@dataclass(slots=True)
class _Call:
    request: ScoreRequest[Any]
    answer: Future[list[Prediction]]
    sent_at: float


class Scheduler:
    """Each channel's jobs run in order. A job pauses at a slow request, until `poll` resumes it.

    With no `timeout`, every answer is waited for, and a scorer's failure is raised. With one, the
    quick model decides if the scorer fails, or if an answer or a queued job has waited that long.
    """

    def __init__(self, scorer: SlowScorer[Any], timeout: float | None, on_answer: OnAnswer) -> None:
        #: The jobs of each channel that has any, with the times at which they were submitted.
        self.queues: dict[ChannelKey, deque[tuple[Job, float]]] = {}
        #: The number of jobs in all the queues.
        self.queued = 0
        self._scorer = scorer
        self._timeout = timeout
        self._on_answer = on_answer
        self._calls: dict[ChannelKey, _Call] = {}

    def submit(self, key: ChannelKey, job: Job) -> None:
        """If the channel has no other job, this one runs at once, up to its first slow request."""
        if self._timeout is None and key not in self.queues:
            while len(self.queues) >= MAX_WAITING_CHANNELS:
                self.wait()
        jobs = self.queues.setdefault(key, deque())
        jobs.append((job, monotonic()))
        self.queued += 1
        if len(jobs) == 1:
            self._run(key)
        elif self._timeout is not None and self.queued > MAX_QUEUED:
            self.poll()

    def poll(self) -> None:
        """Resume each channel whose answer has come or is overdue."""
        for key in list(self.queues):
            self._run(key)

    def wait(self) -> None:
        """Block until an answer comes, and then poll."""
        answers = [call.answer for call in self._calls.values() if not _was_refused(call.answer)]
        wait(answers, return_when=FIRST_COMPLETED)
        self.poll()

    def cancel(self, key: ChannelKey) -> None:
        """Drop a channel's jobs, and tell the scorer that their answer is no longer wanted."""
        self.queued -= len(self.queues.pop(key, ()))
        if call := self._calls.pop(key, None):
            call.answer.cancel()

    def _run(self, key: ChannelKey) -> None:
        jobs = self.queues[key]
        while jobs:
            (job, queued_at), predictions = jobs[0], None
            if key in self._calls and (predictions := self._collect(key)) is None:
                return
            try:
                request = next(job) if predictions is None else job.send(predictions)
                while (predictions := self._answer_now(request, queued_at)) is not None:
                    request = job.send(predictions)
                self._send(key, request)
            except StopIteration:
                jobs.popleft()
                self.queued -= 1
        del self.queues[key]

    def _answer_now(self, request: ScoreRequest[Any], queued_at: float) -> list[Prediction] | None:
        if not self._scorer.is_slow(request):
            return self._scorer.score(request)
        return self._fall_back(request, TOO_SLOW) if self._is_overdue(queued_at) else None

    def _send(self, key: ChannelKey, request: ScoreRequest[Any]) -> None:
        self._calls[key] = _Call(request, self._scorer.ask(request), monotonic())

    def _collect(self, key: ChannelKey) -> list[Prediction] | None:
        """Return the predictions that a channel is waiting for, or None if none have come."""
        call = self._calls[key]
        if not call.answer.done():
            if not self._is_overdue(call.sent_at):
                return None
            self._calls.pop(key).answer.cancel()
            return self._fall_back(call.request, TOO_SLOW)
        if self._timeout is None and _was_refused(call.answer):
            self._send(key, call.request)
            return None
        try:
            predictions = self._calls.pop(key).answer.result()
        except NoAnswerError as error:
            return self._fall_back(call.request, str(error))
        except Exception as error:  # In the daemon, even a failing GPU must not stop the chat.
            if self._timeout is None:
                raise
            return self._fall_back(call.request, describe(error))
        self._on_answer(None)
        return predictions

    def _is_overdue(self, since: float) -> bool:
        if self._timeout is None:
            return False
        return monotonic() - since >= self._timeout or self.queued > MAX_QUEUED

    def _fall_back(self, request: ScoreRequest[Any], reason: str) -> list[Prediction]:
        self._on_answer(reason)
        return self._scorer.fall_back(request)


def _was_refused(answer: Future[Any]) -> bool:
    return answer.done() and isinstance(answer.exception(), BusyError)
