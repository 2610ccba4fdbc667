"""A model, a reviewer, or both, with the default model standing by to decide in their place."""

from collections.abc import Sequence
from concurrent.futures import Future, wait
from typing import Any, NamedTuple, Protocol, runtime_checkable

from msgspec.structs import replace

from unbraid.core.deadline import Deadline
from unbraid.core.errors import BusyError, NoAnswerError
from unbraid.core.message import Message
from unbraid.core.scorer import FALLBACK, Question, Scorer, Verdict
from unbraid.core.window import Notes

#: For a model that runs on this machine.
TIMEOUT = 10.0


@runtime_checkable
class SlowModel(Scorer[Any], Protocol):
    def ask(self, question: Question[Any]) -> Future[list[Verdict]]:
        """As `SlowScorer.ask`."""


class Reviewer(Protocol):
    @property
    def review_below(self) -> float:
        """The confidence under which its opinion is worth having."""

    @property
    def reach(self) -> int:
        """How far back it reads, besides the candidates."""

    @property
    def timeout(self) -> float:
        """As `SlowScorer.timeout`."""

    def review(self, question: Question[Any]) -> Future[list[Verdict]]:
        """As `SlowScorer.ask`. It has one position, unless the deadline has a `stretch`."""


def answered(verdicts: Sequence[Verdict]) -> Future[list[Verdict]]:
    answer: Future[list[Verdict]] = Future()
    answer.set_result(list(verdicts))
    return answer


class PanelNotes(NamedTuple):
    """They are one and the same where the model is quick."""

    model: Notes
    quick: Notes

    def read(self, message: Message, clock: float) -> None:
        self.model.read(message, clock)
        if self.quick is not self.model:
            self.quick.read(message, clock)


class Panel:
    """The one `SlowScorer`. `quick` is the model itself, unless that is a `SlowModel`."""

    def __init__(
        self,
        model: Scorer[Any],
        quick: Scorer[Any],
        reviewer: Reviewer | None = None,
        review_below: float | None = None,
        deadline: Deadline | None = None,
    ) -> None:
        self.quick = quick
        self.reviewer = reviewer
        self.deadline = deadline or model.deadline
        self.timeout = reviewer.timeout if reviewer else TIMEOUT
        self.reach = max(model.reach, quick.reach, reviewer.reach if reviewer else 0)
        self.rereads = self.reach if reviewer else max(model.rereads, quick.rereads)
        self.history = max(model.history, quick.history, self.reach)
        self.sees_settling = model.sees_settling or quick.sees_settling
        self.sure_from = model.sure_from
        self.review_below = 0.0
        if reviewer:
            self.review_below = reviewer.review_below if review_below is None else review_below
        self._model = model
        self._slow_model = model if isinstance(model, SlowModel) else None

    def new_notes(self, size: int) -> PanelNotes:
        notes = self._model.new_notes(size)
        return PanelNotes(notes, self.quick.new_notes(size) if self._slow_model else notes)

    def score(self, questions: Sequence[Question[PanelNotes]]) -> list[list[Verdict]]:
        answers = [self.ask(question) for question in questions]
        try:
            wait(answers)
        finally:
            for answer in answers:
                answer.cancel()  # after Ctrl-C, the queue must not keep the process alive
        return [self._await(*each) for each in zip(questions, answers, strict=True)]

    def is_slow(self, question: Question[PanelNotes]) -> bool:
        if question.doubted:
            return question.doubted[0].decided_by != FALLBACK  # behind already, so no review
        return self._slow_model is not None

    def ask(self, question: Question[PanelNotes]) -> Future[list[Verdict]]:
        if question.doubted and self.reviewer:
            if not self.is_slow(question):
                return answered(question.doubted)
            return self.reviewer.review(question)
        for_model = question.with_notes(question.window.notes.model)
        if self._slow_model:
            return self._slow_model.ask(for_model)
        return answered(self._model.score([for_model])[0])

    def fall_back(self, question: Question[PanelNotes]) -> list[Verdict]:
        for_quick = question.with_notes(question.window.notes.quick)
        verdicts = question.doubted or self.quick.score([for_quick])[0]
        return [replace(verdict, decided_by=FALLBACK) for verdict in verdicts]

    def _await(
        self, question: Question[PanelNotes], answer: Future[list[Verdict]]
    ) -> list[Verdict]:
        if isinstance(answer.exception(), BusyError):  # with the others done, there is room now
            answer = self.ask(question)
        try:
            return answer.result()
        except NoAnswerError:
            return self.fall_back(question)
