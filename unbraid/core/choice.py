"""From a scorer's probabilities to one link."""

from typing import Any, NamedTuple

from unbraid.core.scorer import Verdict
from unbraid.core.window import Node, Window


class Choice(NamedTuple):
    parent: Node | None
    confidence: float
    verdict: Verdict


def choose(window: Window[Any], position: int, verdict: Verdict) -> Choice:
    """Take the likeliest thread, then the likeliest parent in it.

    Three candidates at 0.2 in one thread beat one at 0.4 in another: readers mind a wrong
    thread far more than a wrong parent.
    """
    nodes, index = window.nodes, position - window.end
    own_id = nodes[index].message.id
    totals: dict[str, float] = {}
    best: dict[str, tuple[float, int]] = {}
    for distance, probability in zip(verdict.distances, verdict.probabilities, strict=True):
        thread = nodes[index - distance].thread if distance else own_id
        if thread not in totals or probability > best[thread][0]:
            best[thread] = probability, distance
        totals[thread] = totals.get(thread, 0.0) + probability

    thread = max(totals, key=totals.__getitem__) if verdict.thread is None else verdict.thread
    probability, distance = best.get(thread) or (0.0, _distance_to(thread, window, position))
    parent = nodes[index - distance] if distance else None
    return Choice(parent, round(probability, 4), verdict)


def _distance_to(thread: str, window: Window[Any], position: int) -> int:
    """To the latest message of a named thread that has no candidate in it."""
    if thread == window[position].message.id:
        return 0
    for earlier in range(position - 1, window.start - 1, -1):
        if window[earlier].thread == thread:
            return position - earlier
    raise LookupError(f"the scorer named thread {thread!r}, which is not in the window")
