"""A slow scorer, live: it is waited for only so long, and no message goes without a link.

Messages that arrive while their channel waits queue in its lane. A scout, which is a second
decoder on the quick scorer, guesses a link for each at once. No guess informs a decision.
"""

from time import monotonic
from typing import Any

import structlog
from msgspec.structs import replace

from unbraid.core.channel import Channel
from unbraid.core.deadline import Deadline
from unbraid.core.errors import NoAnswerError, describe
from unbraid.core.message import Assignment, ChannelKey, Message, Stage
from unbraid.core.scorer import Question, SlowScorer, Steps, Verdict, decide
from unbraid.daemon import metrics
from unbraid.driving.driver import Archive
from unbraid.driving.lane_driver import LaneDriver
from unbraid.driving.lanes import Asked, Lanes

#: With more than this in all the lanes together, the slow scorer is no longer waited for.
MAX_QUEUED = 5_000
_REPORT_EVERY = 60.0

log = structlog.get_logger()


class SlowDriver(LaneDriver):
    def __init__(
        self, scorer: SlowScorer[Any], deadline: Deadline, archive: Archive, timeout: float
    ) -> None:
        super().__init__(scorer, deadline, archive, _HurriedLanes(scorer, timeout))
        self._quick = scorer.quick
        self._scouts: dict[ChannelKey, Channel[Any]] = {}
        self._guesses: dict[tuple[ChannelKey, str], Assignment] = {}  # of the messages in lanes
        self._new_guesses: list[tuple[ChannelKey, str]] = []

    def receive(self, message: Message) -> list[Assignment]:
        """Returns only the message's first link."""
        key, name = message.key, (message.key, message.id)
        guess = self._guesses[name] = self._scout(message)
        super().receive(message)
        if self._lanes.queued > MAX_QUEUED:
            self.advance()
        if name not in self._guesses:
            return [self.find(key, message.id) or guess]
        if guess.parent is not None:  # the scout's threads are its own; its links are of use
            above = self._guesses.get((key, guess.parent)) or self.find(key, guess.parent)
            guess = replace(guess, thread=above.thread if above else guess.thread)
        self._guesses[name] = guess = replace(guess, stage=Stage.GUESSED)
        self._new_guesses.append(name)
        return [guess]

    def save(self) -> None:
        guesses = {name: self._guesses[name] for name in self._new_guesses if name in self._guesses}
        self._unsaved = guesses | self._unsaved
        self._new_guesses.clear()
        super().save()

    def discard(self, key: ChannelKey) -> None:
        super().discard(key)
        self._guesses = {name: each for name, each in self._guesses.items() if name[0] != key}

    def _receiving(self, key: ChannelKey, message: Message) -> Steps[Any]:
        changes = yield from super()._receiving(key, message)
        del self._guesses[message.key, message.id]
        return changes

    def _let_go(self, key: ChannelKey) -> None:
        super()._let_go(key)
        self._scouts.pop(key, None)

    def _scout(self, message: Message) -> Assignment:
        if (scout := self._scouts.get(message.key)) is None:
            scout = self._scouts[message.key] = Channel(self._quick, Deadline(0, 0))
            for stored in self._archive.recent(message.key, self._quick.reach):
                scout.restore(replace(stored, stage=Stage.FINAL))  # it has no room for any to wait
        return decide(scout.receive(message), self._quick)[-1]


class _HurriedLanes(Lanes[ChannelKey]):
    """The quick scorer decides when an answer, or a job's wait for its turn, takes `timeout`."""

    def __init__(self, scorer: SlowScorer[Any], timeout: float) -> None:
        super().__init__(scorer)
        self._timeout = timeout
        self._answered = self._fell_back = 0
        self._failure: str | None = None
        self._next_report = 0.0
        metrics.QUEUE.labels("guessed").set_function(lambda: self.queued)

    def advance(self) -> None:
        super().advance()
        if monotonic() >= self._next_report:
            self._report()

    def close(self) -> None:
        super().close()
        self._report()

    def _collect(self, asked: Asked) -> list[Verdict] | Asked:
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
        return asked

    def _is_overdue(self, since: float) -> bool:
        return monotonic() - since >= self._timeout or self.queued > MAX_QUEUED

    def _fall_back(self, question: Question[Any]) -> list[Verdict]:
        self._fell_back += 1
        metrics.FALLBACKS.inc()
        return super()._fall_back(question)

    def _report(self) -> None:
        if self._fell_back:
            asked = self._answered + self._fell_back
            reason, self._failure = self._failure or "too slow", None
            log.warning("fell back", questions=self._fell_back, of=asked, reason=reason)
            self._answered = self._fell_back = 0
            self._next_report = monotonic() + _REPORT_EVERY
