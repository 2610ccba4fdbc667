"""Chooses one link from a scorer's probabilities."""

from math import floor
from typing import Any

from msgspec import Struct

from unbraid.core.scorer import Prediction
from unbraid.core.window import Window


class Choice(Struct, frozen=True, gc=False):
    confidence: float
    #: How many messages back the parent is, or 0 if the message starts a thread.
    distance: int
    prediction: Prediction


def choose(window: Window[Any], position: int, prediction: Prediction) -> Choice:
    """Take the likeliest thread, then the likeliest parent in it.

    Three candidates at 0.2 in one thread beat one at 0.4 in another: readers mind a wrong
    thread far more than a wrong parent.
    """
    distances, probabilities = prediction.distances, prediction.probabilities
    thread = prediction.thread
    if thread is None and (probability := max(probabilities)) > 0.5:  # Its thread must win too.
        distance = distances[probabilities.index(probability)]
        return Choice(_rounded(probability), distance, prediction)

    threads, index = window.threads, position - window.end
    totals: dict[str, float] = {}
    best: dict[str, tuple[float, int]] = {}
    for slot, distance in enumerate(distances):
        probability = probabilities[slot]
        its_thread = threads[index - distance] if distance else window.ids[index]
        if its_thread in totals:
            totals[its_thread] += probability
            if probability > best[its_thread][0]:
                best[its_thread] = probability, distance
        else:
            totals[its_thread], best[its_thread] = probability, (probability, distance)
    if thread is None:
        thread = max(totals, key=totals.__getitem__)
    probability, distance = best.get(thread) or (0.0, _distance_to(thread, window, position))
    return Choice(_rounded(probability), distance, prediction)


def choose_start(prediction: Prediction) -> Choice:
    """Start a thread, however unlikely the scorer finds that."""
    odds = dict(zip(prediction.distances, prediction.probabilities, strict=True))
    return Choice(_rounded(odds.get(0, 0.0)), 0, prediction)


def _rounded(probability: float) -> float:
    """Round to four places. The built-in `round` is slower, since it goes through a string."""
    return floor(probability * 10_000 + 0.5) / 10_000


def _distance_to(thread: str, window: Window[Any], position: int) -> int:
    """Find a thread's latest message, for a scorer that named it but gave no candidate in it."""
    if thread == window[position].message.id:
        return 0
    for earlier in range(position - 1, window.start - 1, -1):
        if window.thread_at(earlier) == thread:
            return position - earlier
    raise LookupError(f"the scorer named thread {thread!r}, which is not in the window")
