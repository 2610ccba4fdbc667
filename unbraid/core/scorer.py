"""How the core asks what a message answers.

The core never calls `Scorer.score`. Its steps are generators, which yield a `Question` and
sleep until they are sent the verdicts. A driver can answer at once, as `decide` does, or gather
the questions of many channels into one batch, await a server, or fall back on another scorer.
A sleeping channel takes no messages, so an answer sees the same window however late it comes.
"""

from collections.abc import Generator, Sequence
from concurrent.futures import Future
from copy import copy
from typing import Any, Generic, Protocol, runtime_checkable

from msgspec import Struct

from unbraid.core.deadline import Deadline
from unbraid.core.message import Assignment
from unbraid.core.window import Notes, NotesT, Window

#: What `decided_by` says when the default model has decided in a slow scorer's place.
FALLBACK = "fallback"


class Question(Struct, Generic[NotesT], gc=False):
    """Which earlier message does each of these positions answer?"""

    window: Window[NotesT]
    positions: Sequence[int]
    #: Set to ask for a review: the verdict by which each position is about to be settled.
    doubted: "Sequence[Verdict]" = ()

    def with_notes(self, notes: Notes) -> "Question[Any]":
        """The same question, for a scorer that works within another."""
        window: Window[Any] = copy(self.window)
        window.notes = notes
        return Question(window, self.positions, self.doubted)


class Verdict(Struct, frozen=True, gc=False):
    """The probability of each candidate parent of one message."""

    #: How far back each candidate is; 0 is the message itself, which starts a thread.
    distances: Sequence[int]
    probabilities: Sequence[float]
    decided_by: str
    #: Set by a scorer that answers with a thread: the id of one in the window, or the message's
    #: own id for a new one. The probabilities then only choose the parent within it.
    thread: str | None = None
    #: In words, from a scorer that gives any.
    reason: str | None = None


Steps = Generator[Question[NotesT], Sequence[Verdict], list[Assignment]]


class Scorer(Protocol[NotesT]):
    """A verdict must depend on nothing but the window, less the link that is being asked for."""

    @property
    def deadline(self) -> Deadline:
        """The look-ahead and wait that suit it."""

    @property
    def reach(self) -> int:
        """How far back a parent can be."""

    @property
    def rereads(self) -> int:
        """How far back it reads the window's nodes, as well as its own notes on them."""

    @property
    def history(self) -> int:
        """How many messages before one can bear on its verdict, through notes and links too."""

    @property
    def sees_settling(self) -> bool:
        """Whether a verdict can change when another link is settled just as it stood."""

    @property
    def review_below(self) -> float:
        """A link with less confidence is asked for again, as `doubted`, before it is settled."""

    @property
    def sure_from(self) -> float:
        """A first link with so much confidence is settled at once, unless it is to be reviewed."""

    def new_notes(self, size: int) -> NotesT:
        """Empty notes, for a window of `size` messages."""

    def score(self, questions: Sequence[Question[NotesT]]) -> list[list[Verdict]]:
        """For each question, a verdict for each of its positions."""


@runtime_checkable
class SlowScorer(Scorer[NotesT], Protocol):
    """One that a live channel should not wait for. Its `score` waits as long as it takes."""

    @property
    def quick(self) -> Scorer[Any]:
        """A scorer for first guesses."""

    @property
    def timeout(self) -> float:
        """The seconds that a live channel should give it."""

    def is_slow(self, question: Question[NotesT]) -> bool:
        """Whether this question's answer has to be waited for."""

    def ask(self, question: Question[NotesT]) -> Future[list[Verdict]]:
        """Returns at once, and then reads the window no more. It may fail with NoAnswerError."""

    def fall_back(self, question: Question[NotesT]) -> list[Verdict]:
        """The quick scorer's verdicts, decided by FALLBACK."""


def decide(steps: Steps[NotesT], scorer: Scorer[NotesT]) -> list[Assignment]:
    """Run one channel's steps to their end, waiting for the scorer."""
    try:
        question = next(steps)
        while True:
            question = steps.send(scorer.score([question])[0])
    except StopIteration as end:
        changes: list[Assignment] = end.value
        return changes
