"""Waiting for a slow scorer side by side: each channel waits in a lane of its own."""

from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from time import monotonic
from typing import Any, Generic, NamedTuple, TypeVar

from unbraid.core.errors import BusyError, NoAnswerError
from unbraid.core.scorer import Question, SlowScorer, Verdict

#: Nobody who can wait starts more lanes than this.
ABREAST = 64

Job = Generator[Question[Any], Sequence[Verdict], Any]
KeyT = TypeVar("KeyT")


class Asked(NamedTuple):
    question: Question[Any]
    answer: Future[list[Verdict]]
    since: float

    @property
    def was_turned_away(self) -> bool:
        return self.answer.done() and isinstance(self.answer.exception(), BusyError)


@dataclass
class _Lane:
    #: Each with the time at which it was added.
    jobs: deque[tuple[Job, float]] = field(default_factory=deque)
    #: What the first job is waiting for.
    asked: Asked | None = None


class Lanes(Generic[KeyT]):
    """A lane's jobs run in order, and wait as long as it takes. With none left, it is gone."""

    def __init__(self, scorer: SlowScorer[Any]) -> None:
        #: The jobs in all the lanes.
        self.queued = 0
        self._scorer = scorer
        self._lanes: dict[KeyT, _Lane] = {}

    def __len__(self) -> int:
        return len(self._lanes)

    def __iter__(self) -> Iterator[KeyT]:
        return iter(self._lanes)

    def __contains__(self, key: KeyT) -> bool:
        return key in self._lanes

    def add(self, key: KeyT, job: Job) -> None:
        """In a new lane, it runs at once, as far as it can without waiting."""
        jobs = self._lanes.setdefault(key, _Lane()).jobs
        jobs.append((job, monotonic()))
        self.queued += 1
        if len(jobs) == 1:
            self._work(key)

    def advance(self) -> None:
        """Go on with every lane whose answer has come."""
        for key in list(self._lanes):
            self._work(key)

    def wait(self) -> None:
        """Until there is something for `advance` to do."""
        asked = (lane.asked for lane in self._lanes.values())
        answers = [each.answer for each in asked if each and not each.was_turned_away]
        wait(answers, return_when=FIRST_COMPLETED)

    def drop(self, key: KeyT) -> None:
        """Give up on a lane's jobs, and on its answer, so that nothing works on for it."""
        lane = self._lanes.pop(key, _Lane())
        self.queued -= len(lane.jobs)
        if lane.asked:
            lane.asked.answer.cancel()

    def close(self) -> None:
        for key in list(self._lanes):
            self.drop(key)

    def _work(self, key: KeyT) -> None:
        lane = self._lanes[key]
        while lane.jobs:
            (job, since), verdicts = lane.jobs[0], None
            if lane.asked:
                outcome = self._collect(lane.asked)
                if isinstance(outcome, Asked):
                    lane.asked = outcome
                    return
                verdicts = outcome
            lane.asked = self._resume(job, since, verdicts)
            if lane.asked is None:
                lane.jobs.popleft()
                self.queued -= 1
        del self._lanes[key]

    def _resume(self, job: Job, since: float, verdicts: Sequence[Verdict] | None) -> Asked | None:
        """Run a job to its next slow question, or to its end."""
        try:
            question = next(job) if verdicts is None else job.send(verdicts)
            while True:
                if not self._scorer.is_slow(question):
                    verdicts = self._scorer.ask(question).result()
                elif self._is_overdue(since):
                    verdicts = self._fall_back(question)
                else:
                    return self._ask(question)
                question = job.send(verdicts)
        except StopIteration:
            return None

    def _ask(self, question: Question[Any]) -> Asked:
        return Asked(question, self._scorer.ask(question), monotonic())

    def _collect(self, asked: Asked) -> list[Verdict] | Asked:
        """The verdicts, or what is still to be waited for."""
        if not asked.answer.done():
            return asked
        try:
            return asked.answer.result()
        except BusyError:
            return self._ask(asked.question)
        except NoAnswerError:
            return self._fall_back(asked.question)

    def _is_overdue(self, since: float) -> bool:
        return False

    def _fall_back(self, question: Question[Any]) -> list[Verdict]:
        return self._scorer.fall_back(question)
