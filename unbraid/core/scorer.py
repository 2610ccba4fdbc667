"""How the core asks what a message answers.

The core never calls `Scorer.score`. Its steps are generators, which yield a `Question` and
sleep until they are sent the verdicts. A driver can answer at once, as `decide` does, or gather
the questions of many channels into one batch, await a server, or fall back on another scorer.
A sleeping channel takes no messages, so an answer sees the same window however late it comes.
"""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, Protocol

from unbraid.core.deadline import Deadline
from unbraid.core.message import Assignment
from unbraid.core.window import NotesT, Window


@dataclass(slots=True)
class Question(Generic[NotesT]):
    """Which earlier message does each of these positions answer?"""

    window: Window[NotesT]
    positions: Sequence[int]


class Verdict(NamedTuple):
    """The probability of each candidate parent of one message."""

    #: How far back each candidate is; 0 is the message itself, which starts a thread.
    distances: Sequence[int]
    probabilities: Sequence[float]
    decided_by: str
    #: Set by a scorer that answers with a thread: the id of one in the window, or the message's
    #: own id for a new one. The probabilities then only choose the parent within it.
    thread: str | None = None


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
    def history(self) -> int:
        """How many messages before one can bear on its verdict, through notes and links too."""

    @property
    def sees_settling(self) -> bool:
        """Whether a verdict can change when another link is settled just as it stood."""

    def new_notes(self, size: int) -> NotesT:
        """Empty notes, for a window of `size` messages."""

    def score(self, questions: Sequence[Question[NotesT]]) -> list[list[Verdict]]:
        """For each question, a verdict for each of its positions."""


def decide(steps: Steps[NotesT], scorer: Scorer[NotesT]) -> list[Assignment]:
    """Run one channel's steps to their end, waiting for the scorer."""
    try:
        question = next(steps)
        while True:
            question = steps.send(scorer.score([question])[0])
    except StopIteration as end:
        changes: list[Assignment] = end.value
        return changes
