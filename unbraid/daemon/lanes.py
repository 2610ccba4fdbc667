"""The driver for a slow scorer: each channel waits for its answers in a lane of its own.

A channel that is waiting takes no messages, so that it decides just as a replay would. Those that
arrive meanwhile queue in its lane, but do not go without a link: a scout, which is a second
decoder on the quick scorer, guesses one at once. No guess informs a decision.
"""

import math
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from time import monotonic
from typing import Any

import structlog

from unbraid.core.channel import Channel
from unbraid.core.deadline import Deadline
from unbraid.core.errors import NoAnswerError
from unbraid.core.message import Assignment, ChannelKey, Message, Stage
from unbraid.core.scorer import Question, SlowScorer, Steps, Verdict, decide
from unbraid.daemon.supervisor import describe
from unbraid.driver import Archive, Driver

#: With more than this in all the lanes together, the slow scorer is no longer waited for.
MAX_QUEUED = 5_000
_REPORT_EVERY = 60.0

log = structlog.get_logger()


@dataclass
class _Job:
    steps: Steps[Any]
    #: None for a job that only lets time pass.
    message_id: str | None
    since: float
    #: The channel was evicted while this job waited, so its message may have been edited since.
    is_stale: bool = False


@dataclass
class _Asked:
    question: Question[Any]
    answer: Future[list[Verdict]]
    since: float


@dataclass
class _Lane:
    jobs: deque[_Job] = field(default_factory=deque)
    #: What the first job is waiting for.
    asked: _Asked | None = None


class SlowDriver(Driver):
    """`receive` and `expire` never wait. What they leave for later, `advance` takes up.

    The quick scorer decides when an answer takes `timeout` seconds, and when a message has
    waited that long in its lane.
    """

    def __init__(
        self, scorer: SlowScorer[Any], deadline: Deadline, archive: Archive, timeout: float
    ) -> None:
        super().__init__(scorer, deadline, archive)
        self._slow = scorer
        self._timeout = timeout
        self._lanes: dict[ChannelKey, _Lane] = {}
        self._scouts: dict[ChannelKey, Channel[Any]] = {}
        self._guesses: dict[tuple[ChannelKey, str], Assignment] = {}  # of the messages in lanes
        self._new_guesses: list[tuple[ChannelKey, str]] = []
        self._answered = self._fell_back = 0
        self._failure: str | None = None
        self._next_report = 0.0

    @property
    def is_waiting(self) -> bool:
        return bool(self._lanes)

    def receive(self, message: Message) -> list[Assignment]:
        """Returns only the message's first link."""
        key, name = message.key, (message.key, message.id)
        guess = self._guesses[name] = self._scout(message)
        self._enqueue(key, _Job(self._receiving(message), message.id, monotonic()))
        if name not in self._guesses:
            return [self.find(key, message.id) or guess]
        if guess.parent is not None:  # the scout's threads are its own; its links are of use
            above = self._guesses.get((key, guess.parent)) or self.find(key, guess.parent)
            guess = replace(guess, thread=above.thread if above else guess.thread)
        self._guesses[name] = guess = replace(guess, stage=Stage.GUESSED)
        self._new_guesses.append(name)
        return [guess]

    def expire(self, key: ChannelKey, silence: float) -> list[Assignment]:
        self._enqueue(key, _Job(self._expiring(key, silence), None, monotonic()))
        return []

    def advance(self) -> None:
        """Go on with every channel whose answer has come, or is overdue."""
        for key in list(self._lanes):
            self._work(key)
        if monotonic() >= self._next_report:
            self._report()

    def save(self) -> None:
        guesses = {name: self._guesses[name] for name in self._new_guesses if name in self._guesses}
        self._unsaved = guesses | self._unsaved
        self._new_guesses.clear()
        super().save()

    def evict(self, key: ChannelKey) -> None:
        super().evict(key)
        if key in self._lanes:
            self._lanes[key].jobs[-1].is_stale = True
        else:
            self._scouts.pop(key, None)

    def close(self) -> None:
        """Give up on the answers that are awaited. Another driver can take up the guesses."""
        for lane in self._lanes.values():
            if lane.asked:
                lane.asked.answer.cancel()
        self._report()

    def _scout(self, message: Message) -> Assignment:
        quick = self._slow.quick
        if (scout := self._scouts.get(message.key)) is None:
            scout = self._rebuild(message.key, quick, Deadline(0, 0), quick.reach)
            self._scouts[message.key] = scout
        return decide(scout.receive(message), quick)[-1]

    def _enqueue(self, key: ChannelKey, job: _Job) -> None:
        self._lanes.setdefault(key, _Lane()).jobs.append(job)
        self._work(key)

    def _work(self, key: ChannelKey) -> None:
        lane = self._lanes[key]
        while lane.jobs:
            job, verdicts = lane.jobs[0], None
            if lane.asked and (verdicts := self._collect(lane.asked)) is None:
                self.patience[key] = math.inf  # silence counts, but makes nothing due just now
                return
            lane.asked = self._resume(job, verdicts)
            if lane.asked is None:
                lane.jobs.popleft()
                if job.message_id is not None:
                    del self._guesses[key, job.message_id]
                if job.is_stale:
                    self.save()
                    super().evict(key)
        del self._lanes[key]
        if key not in self._channels:
            self._scouts.pop(key, None)

    def _resume(self, job: _Job, verdicts: Sequence[Verdict] | None) -> _Asked | None:
        """Run a job to its next slow question, or to its end."""
        try:
            question = next(job.steps) if verdicts is None else job.steps.send(verdicts)
            while True:
                if not self._slow.is_slow(question):
                    verdicts = self._slow.ask(question).result()
                elif self._is_overdue(job.since):
                    verdicts = self._fall_back(question)
                else:
                    return _Asked(question, self._slow.ask(question), monotonic())
                question = job.steps.send(verdicts)
        except StopIteration:
            return None

    def _collect(self, asked: _Asked) -> list[Verdict] | None:
        if asked.answer.done():
            try:
                verdicts = asked.answer.result()
            except Exception as error:  # even a GPU that fails must not stop the chat
                self._failure = str(error) if isinstance(error, NoAnswerError) else describe(error)
                return self._fall_back(asked.question)
            self._answered += 1
            return verdicts
        if self._is_overdue(asked.since):
            asked.answer.cancel()
            return self._fall_back(asked.question)
        return None

    def _is_overdue(self, since: float) -> bool:
        return monotonic() - since >= self._timeout or len(self._guesses) > MAX_QUEUED

    def _fall_back(self, question: Question[Any]) -> list[Verdict]:
        self._fell_back += 1
        return self._slow.fall_back(question)

    def _report(self) -> None:
        if self._fell_back:
            asked = self._answered + self._fell_back
            reason, self._failure = self._failure or "too slow", None
            log.warning("fell back", questions=self._fell_back, of=asked, reason=reason)
            self._answered = self._fell_back = 0
            self._next_report = monotonic() + _REPORT_EVERY
