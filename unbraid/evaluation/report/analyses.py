"""The analyses of a report. Most return a list of rows, with one row for each non-empty bin."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from unbraid.evaluation.clusters import adjusted_rand
from unbraid.evaluation.decoding import Decision
from unbraid.evaluation.metrics import compare, pool, threads_of
from unbraid.formats.labels.labelled import LabelledLog, Link

Links = Mapping[str, set[Link]]
Decisions = Mapping[str, list[Decision]]

#: Each bin is given by its lowest value. The last bin has no upper limit.
_DISTANCES = (0, 1, 2, 6, 11, 26, 51)
_SIZES = (2, 6, 11, 21, 31, 51)
_STEPS = (1, 2, 3, 4, 6, 11)
_RESAMPLES = 1000


class Row(NamedTuple):
    bin: str
    size: int
    value: float


def intervals(logs: Sequence[LabelledLog], links: Links) -> dict[str, tuple[float, float]]:
    """Return 95% bootstrap intervals. Whole logs are drawn, as errors in a log are correlated."""
    compared = [compare(log, links.get(log.name, set())) for log in logs]
    if len(compared) < 2:
        return {}
    # With more logs, a draw takes longer and the interval is narrower, so fewer draws are made.
    resamples = max(100, min(_RESAMPLES, 20 * _RESAMPLES // len(compared)))
    draws = np.random.default_rng(0).integers(len(compared), size=(resamples, len(compared)))
    samples = [pool([compared[number] for number in draw]) for draw in draws]
    return {
        key: tuple(np.percentile([each[key] for each in samples], (2.5, 97.5)).round(2).tolist())
        for key in samples[0]
        if all(key in each for each in samples)  # a draw may contain no labelled question
    }


def accuracy_by_distance(logs: Sequence[LabelledLog], links: Links) -> list[Row]:
    """Fig. 10: how often the parent is right, by how far back the nearest true one is."""
    values = []
    for log in logs:
        right = {child for _, child in log.links & links[log.name]}
        nearest = {child: child - parent for parent, child in sorted(log.links)}
        values += [(distance, 100.0 * (child in right)) for child, distance in nearest.items()]
    return _means(values, _DISTANCES)


def partial_ari_by_size(logs: Sequence[LabelledLog], links: Links) -> list[Row]:
    """Fig. 11 and Eq. 24: compare true threads of each size with the found ones that overlap them.

    Found threads are taken whole. A message that they add from elsewhere counts as its own thread.
    """
    messages = []  # (true thread, found thread)
    for log in logs:
        labelled = {child for _, child in log.links}
        gold = threads_of(log.links)
        ours = threads_of(link for link in links[log.name] if link[1] in labelled)
        messages += [(f"{gold[each]} {log.name}", f"{ours[each]} {log.name}") for each in labelled]
    sizes = Counter(true for true, _ in messages)
    rows = []
    for place in range(len(_SIZES)):
        chosen = {true for true, size in sizes.items() if bisect_right(_SIZES, size) - 1 == place}
        touched = {found for true, found in messages if true in chosen}
        pairs = [
            (true if true in chosen else str(number), found)
            for number, (true, found) in enumerate(messages)
            if found in touched
        ]
        if len(chosen) > 1:  # ARI needs at least two threads
            counts = (Counter(each).values() for each in (pairs, *zip(*pairs, strict=True)))
            ari = adjusted_rand(*(np.array([*each]) for each in counts))
            rows.append(Row(_name(_SIZES, place), len(chosen), 100 * ari))
    return rows


def entropy_by_progress(logs: Sequence[LabelledLog], decisions: Decisions) -> list[Row]:
    """Fig. 13: mean entropy in each tenth of the steps that settle a log's labelled messages."""
    values = [
        (100 * step // len(made), decision.entropy)
        for _, made in _labelled(logs, decisions)
        for step, decision in enumerate(made)
    ]
    return _means(values, range(0, 100, 10))


def entropy_by_step(logs: Sequence[LabelledLog], decisions: Decisions) -> list[Row]:
    """Fig. 13 for a stream, where easy-first starts again with each message that falls due."""
    made = (each for _, made in _labelled(logs, decisions) for each in made)
    return _means(((each.step, each.entropy) for each in made), _STEPS)


def calibration(logs: Sequence[LabelledLog], decisions: Decisions) -> dict[str, list[Row]]:
    """For each tenth of confidence, return the mean confidence and the share of right parents."""
    judged = [
        (100 * each.confidence, each.link in log.links)
        for log, made in _labelled(logs, decisions)
        for each in made
    ]
    tenths = range(0, 100, 10)
    return {
        "Mean confidence": _means(((claim, claim) for claim, _ in judged), tenths),
        "Right parent": _means(((claim, 100.0 * right) for claim, right in judged), tenths),
    }


def _labelled(
    logs: Sequence[LabelledLog], decisions: Decisions
) -> Iterator[tuple[LabelledLog, list[Decision]]]:
    for log in logs:
        labelled = {child for _, child in log.links}
        yield log, [each for each in decisions[log.name] if each.link[1] in labelled]


def _means(values: Iterable[tuple[float, float]], lows: Sequence[int]) -> list[Row]:
    bins = defaultdict(list)
    for key, value in values:
        bins[bisect_right(lows, key) - 1].append(value)
    return [Row(_name(lows, at), len(bins[at]), fmean(bins[at])) for at in sorted(bins)]


def _name(lows: Sequence[int], place: int) -> str:
    if place == len(lows) - 1:
        return f"{lows[place]}+"
    low, high = lows[place], lows[place + 1] - 1
    return str(low) if low == high else f"{low}-{high}"
