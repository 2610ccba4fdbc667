"""The two passes: one network shortlists a few of up to 56 candidates, and another ranks them."""

from typing import Any

import numpy as np

from unbraid.core.buffer import Array
from unbraid.scoring.default.compiled import compiled, inlined
from unbraid.scoring.default.graph import describe_graph
from unbraid.scoring.default.likeness import LIKENESS
from unbraid.scoring.default.network import accumulate, first_layer, repeated, scores_of, softmax
from unbraid.scoring.default.pairs import PAIR, describe_pairs
from unbraid.scoring.default.scales import RECENT, as_matrix, names
from unbraid.scoring.default.traits import STEP, TRAITS

MAX_SHORTLIST = 12
#: The `new_thread_odds` and `size_power` of a model's `Decoding`.
Bias = tuple[float, float]
_TRAITS, _PAIR = len(names(TRAITS)), len(names(PAIR))


def shortlist_type(ranker: Array) -> np.dtype[Any]:
    """Return a record type for the part of a message's scoring that nothing later can change.

    It is one record, since each array that passes to or from compiled code costs a microsecond.
    """
    return np.dtype(
        [
            ("count", np.int32),
            ("distances", np.int32, MAX_SHORTLIST),  # 0 for itself, then the nearest first
            ("likeness", LIKENESS, RECENT + 1),
            # The sums of the ranker's first layer, without the graph's part.
            ("sums", np.float32, (MAX_SHORTLIST, ranker["first_bias"].size)),
        ]
    )


@compiled
def describe_shortlist(
    rows: Array, at: int, shortlister: Array, least: float
) -> tuple[Array, Array, Array]:
    """Return the shortlist's distances, the likeness, and each candidate's traits and PAIR.

    A candidate is kept only if the shortlister gives it a probability of at least `least`.
    """
    distances, records, likeness = describe_pairs(rows, at)
    pairs, features = as_matrix(records), np.empty((MAX_SHORTLIST, _TRAITS + _PAIR), np.float32)
    for trait in range(_TRAITS):
        features[0, trait] = rows[at].traits[trait] * np.float32(STEP)
    odds = softmax(scores_of(first_layer(features, pairs, shortlister[0]), shortlister[0].output))
    count = 0
    for slot in range(len(odds)):
        if count < MAX_SHORTLIST and (slot == 0 or _is_shortlisted(odds, slot, least)):
            distances[count] = distance = distances[slot]
            for trait in range(_TRAITS):
                features[count, trait] = rows[at - distance].traits[trait] * np.float32(STEP)
            for feature in range(_PAIR):
                features[count, _TRAITS + feature] = pairs[slot, feature]
            count += 1
    return distances[:count], likeness, features[:count]


@inlined
def _is_shortlisted(odds: Array, slot: int, least: float) -> bool:
    if odds[slot] < least:
        return False
    better = 0
    for other in range(1, len(odds)):
        better += odds[other] > odds[slot]
    return better < MAX_SHORTLIST - 1


@compiled
def shortlist(
    rows: Array, at: int, shortlister: Array, least: float, ranker: Array, out: Array
) -> None:
    """Fill `out`, which holds one record of `shortlist_type`."""
    distances, likeness, features = describe_shortlist(rows, at, shortlister, least)
    record, sums = out[0], first_layer(features, features, ranker[0])
    record.count = len(distances)
    for distance in range(RECENT + 1):
        record.likeness[distance] = likeness[distance]
    for slot in range(len(distances)):
        record.distances[slot] = distances[slot]
        for unit in range(sums.shape[1]):
            record.sums[slot, unit] = sums[slot, unit]


@compiled
def rank(
    rows: Array, links: Array, at: int, ranker: Array, listed: Array, bias: Bias
) -> tuple[list[int], list[float]]:
    """Return a shortlist's distances and their probabilities, given the current links."""
    network, record = ranker[0], listed[0]
    distances, first = record.distances[: record.count], record.sums[: record.count].copy()
    graph = describe_graph(rows, links, at, distances, record.likeness[:])
    accumulate(first, as_matrix(graph), network.graph)
    hidden = repeated(network.second_bias, len(first))
    accumulate(hidden, first, network.second)
    scores = scores_of(hidden, network.output)

    shares, size = softmax(scores[1:]), 0.0  # each parent's probability, if there is a parent
    for slot in range(1, len(scores)):
        size += shares[slot - 1] * graph[slot].size
    scores[0] += _start_score(hidden, shares, network)
    odds, (new_thread_odds, size_power) = softmax(scores), bias
    odds[0] *= new_thread_odds * np.exp(4 * size * size_power)  # 4 undoes the feature's scale
    total = np.float32(0)
    for each in odds:  # With `odds.sum()`, loading this code would import SciPy, which is slow.
        total += each
    return [int(each) for each in distances], [float(each / total) for each in odds]


@inlined
def _start_score(hidden: Array, shares: Array, network: Any) -> float:
    """Return an extra score for a new thread, from the message and its likeliest parents."""
    width = network.second.shape[1]
    both = np.zeros((1, 2 * width), np.float32)
    for unit in range(width):
        both[0, unit] = hidden[0, unit]
    for slot in range(1, len(hidden)):
        for unit in range(width):
            both[0, width + unit] += shares[slot - 1] * max(hidden[slot, unit], np.float32(0))
    layer = repeated(network.start_bias, 1)
    accumulate(layer, both, network.start)
    return scores_of(layer, network.start_output)[0]  # type: ignore[no-any-return]
