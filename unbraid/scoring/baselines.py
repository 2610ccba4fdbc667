"""Rules that any model has to beat."""

import math
from collections.abc import Sequence
from typing import Self

from unbraid.core.deadline import Deadline
from unbraid.core.message import Message
from unbraid.core.scorer import Question, Verdict
from unbraid.core.window import Window


class PreviousMessage:
    """A message answers the last one spoken, unless `gap` seconds or more lie between them."""

    deadline = Deadline(lookahead=0, max_wait=0)
    reach = rereads = history = 255
    sees_settling = False
    sure_from = 0.0  # nothing that comes later changes its mind
    review_below = 0.0

    def __init__(self, name: str, gap: float = math.inf) -> None:
        self._name = name
        self._gap = gap

    def new_notes(self, size: int) -> Self:
        return self

    def read(self, message: Message, clock: float) -> None:
        """The window itself has all that it needs."""

    def score(self, questions: Sequence[Question[Self]]) -> list[list[Verdict]]:
        return [
            [Verdict([self._distance(each.window, at)], [1.0], self._name) for at in each.positions]
            for each in questions
        ]

    def _distance(self, window: Window[Self], position: int) -> int:
        node = window[position]
        if node.message.kind != "system":
            for distance in range(1, min(position - window.start, self.reach) + 1):
                if (earlier := window[position - distance]).message.kind != "system":
                    return distance if node.clock - earlier.clock < self._gap else 0
        return 0
