"""The two passes: of up to 56 candidates, keep the few that stand a chance; then rank those."""

from typing import Any

import numpy as np

from unbraid.core.tape import Records
from unbraid.scoring.default.compiled import RECENT, as_matrix, compiled, inner, names
from unbraid.scoring.default.graph import describe_graph
from unbraid.scoring.default.likeness import LIKENESS
from unbraid.scoring.default.network import accumulate, begin, repeated, softmax
from unbraid.scoring.default.pairs import PAIR, describe_pairs
from unbraid.scoring.default.traits import STEP, TRAITS

MAX_SHORTLIST = 12
_HOPELESS = 0.005
#: The odds of a new thread are multiplied by this, as a false start cuts a long thread in two.
RELUCTANCE = 0.6
_TRAITS, _PAIR = len(names(TRAITS)), len(names(PAIR))


def shortlist_type(ranker: Records) -> np.dtype[Any]:
    """All of a message's scoring that no link and no later message can change.

    It is one record, since each array that passes to or from compiled code costs a microsecond.
    """
    return np.dtype(
        [
            ("count", np.int32),
            ("distances", np.int32, MAX_SHORTLIST),  # its own first, and then the nearest
            ("likeness", LIKENESS, RECENT + 1),
            # The ranker's first layer, but for the graph's share.
            ("sums", np.float32, (MAX_SHORTLIST, ranker["first_bias"].size)),
        ]
    )


@compiled
def describe_shortlist(
    rows: Records, at: int, shortlister: Records
) -> tuple[Records, Records, Records]:
    """The distances of those kept, the likeness, and each one's traits and pair features."""
    distances, records, likeness = describe_pairs(rows, at)
    pairs, features = as_matrix(records), np.empty((MAX_SHORTLIST, _TRAITS + _PAIR), np.float32)
    for trait in range(_TRAITS):
        features[0, trait] = rows[at].traits[trait] * np.float32(STEP)
    odds = softmax(begin(features, pairs, shortlister[0]), shortlister[0].output)
    count = 0
    for slot in range(len(odds)):
        if count < MAX_SHORTLIST and (slot == 0 or _stands_a_chance(odds, slot)):
            distances[count] = distance = distances[slot]
            for trait in range(_TRAITS):
                features[count, trait] = rows[at - distance].traits[trait] * np.float32(STEP)
            for feature in range(_PAIR):
                features[count, _TRAITS + feature] = pairs[slot, feature]
            count += 1
    return distances[:count], likeness, features[:count]


@inner
def _stands_a_chance(odds: Records, slot: int) -> bool:
    if odds[slot] < _HOPELESS:
        return False
    better = 0
    for other in range(1, len(odds)):
        better += odds[other] > odds[slot]
    return better < MAX_SHORTLIST - 1


@compiled
def shortlist(rows: Records, at: int, shortlister: Records, ranker: Records, out: Records) -> None:
    """Fill `out`, which holds one record of `shortlist_type`."""
    distances, likeness, features = describe_shortlist(rows, at, shortlister)
    few, sums = out[0], begin(features, features, ranker[0])
    few.count = len(distances)
    for distance in range(RECENT + 1):
        few.likeness[distance] = likeness[distance]
    for slot in range(len(distances)):
        few.distances[slot] = distances[slot]
        for unit in range(sums.shape[1]):
            few.sums[slot, unit] = sums[slot, unit]


@compiled
def rank(
    rows: Records, links: Records, at: int, ranker: Records, listed: Records
) -> tuple[list[int], list[float]]:
    """A shortlist's distances and their probabilities, given the graph as it stands."""
    network, few = ranker[0], listed[0]
    distances, first = few.distances[: few.count], few.sums[: few.count].copy()
    graph = describe_graph(rows, links, at, distances, few.likeness[:])
    accumulate(first, as_matrix(graph), network.graph)
    hidden = repeated(network.second_bias, len(first))
    accumulate(hidden, first, network.second)
    odds = softmax(hidden, network.output)
    odds[0] *= RELUCTANCE
    total = odds.sum()
    return list(distances), [each / total for each in odds]
