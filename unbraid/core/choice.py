"""From a scorer's probabilities to one link."""

from typing import Any

from msgspec import Struct

from unbraid.core.scorer import Prediction
from unbraid.core.window import Window


class Choice(Struct, frozen=True, gc=False):
    confidence: float
    #: How far back the parent is.
    distance: int
    prediction: Prediction


def choose(window: Window[Any], position: int, prediction: Prediction) -> Choice:
    """Take the likeliest thread, then the likeliest parent in it.

    Three candidates at 0.2 in one thread beat one at 0.4 in another: readers mind a wrong
    thread far more than a wrong parent.
    """
    distances, probabilities, thread = (
        prediction.distances,
        prediction.probabilities,
        prediction.thread,
    )
    if thread is None and (probability := max(probabilities)) > 0.5:  # no thread can beat its own
        return Choice(
            _rounded(probability), distances[probabilities.index(probability)], prediction
        )

    threads, index = window.threads, position - window.end
    totals: dict[str, float] = {}
    best: dict[str, tuple[float, int]] = {}
    for distance, probability in zip(distances, probabilities, strict=True):
        its_thread = threads[index - distance] if distance else window.ids[index]
        if its_thread not in totals or probability > best[its_thread][0]:
            best[its_thread] = probability, distance
        totals[its_thread] = totals.get(its_thread, 0.0) + probability
    if thread is None:
        thread = max(totals, key=totals.__getitem__)
    probability, distance = best.get(thread) or (0.0, _distance_to(thread, window, position))
    return Choice(_rounded(probability), distance, prediction)


def _rounded(probability: float) -> float:
    """To four places. `round` would do it by way of a string."""
    return int(probability * 10_000 + 0.5) / 10_000


def _distance_to(thread: str, window: Window[Any], position: int) -> int:
    """To the latest message of a named thread that has no candidate in it."""
    if thread == window[position].message.id:
        return 0
    for earlier in range(position - 1, window.start - 1, -1):
        if window.thread_at(earlier) == thread:
            return position - earlier
    raise LookupError(f"the scorer named thread {thread!r}, which is not in the window")
