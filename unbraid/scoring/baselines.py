"""Simple rules that any model has to beat: `--model previous` and `--model gap:MINUTES`."""

import math
import re
from typing import Any

from unbraid.core.errors import InputError
from unbraid.core.scorer import Prediction, Scorer, ScoreRequest
from unbraid.core.window import Window
from unbraid.scoring import SCORERS


class PreviousMessage(Scorer[Any]):
    """Links each message to the last spoken one, unless `gap` seconds or more lie between them."""

    sure_from = 0.0  # No later message changes a link.

    def __init__(self, name: str, gap: float = math.inf) -> None:
        self._name = name
        self._gap = gap

    def score(self, request: ScoreRequest[Any]) -> list[Prediction]:
        distances = (self._distance(request.window, position) for position in request.positions)
        return [Prediction([distance], [1.0], self._name) for distance in distances]

    def _distance(self, window: Window[Any], position: int) -> int:
        node = window[position]
        if node.message.kind != "system":
            for distance in range(1, min(position - window.start, self.reach) + 1):
                if (earlier := window[position - distance]).message.kind != "system":
                    return distance if node.clock - earlier.clock < self._gap else 0
        return 0


@SCORERS.register("previous")
def previous() -> PreviousMessage:
    return PreviousMessage("previous")


@SCORERS.register("gap")
def gap(minutes: str = "30") -> PreviousMessage:
    if not re.fullmatch(r"\d{1,9}(?:\.\d+)?", minutes):
        raise InputError(f"unknown model 'gap:{minutes}': give a number of minutes, as in gap:30")
    return PreviousMessage("gap", 60 * float(minutes))
