"""The two passes: of up to 56 candidates, keep the few that stand a chance; then rank those."""

import numpy as np

from unbraid.core.tape import Records
from unbraid.scoring.default.compiled import as_matrix, compiled, inner, names
from unbraid.scoring.default.graph import describe_graph
from unbraid.scoring.default.network import accumulate, begin, repeated, softmax
from unbraid.scoring.default.pairs import PAIR, describe_pairs
from unbraid.scoring.default.traits import STEP, TRAITS

MAX_SHORTLIST = 12
_HOPELESS = 0.002
_TRAITS, _PAIR = len(names(TRAITS)), len(names(PAIR))

#: All of a message's scoring that no link and no later message can change: its candidates'
#: distances (its own first, and then the nearest); its likeness; and the ranker's first layer for
#: each candidate, but for the graph's share.
Shortlist = tuple[Records, Records, Records]


@compiled
def describe_shortlist(
    rows: Records, at: int, shortlister: Records
) -> tuple[Records, Records, Records]:
    """As a Shortlist, but with each candidate's traits and pair features for the first layer."""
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
def shortlist(rows: Records, at: int, shortlister: Records, ranker: Records) -> Shortlist:
    distances, likeness, features = describe_shortlist(rows, at, shortlister)
    return distances, likeness, begin(features, features, ranker[0])


@compiled
def rank(
    rows: Records,
    links: Records,
    at: int,
    ranker: Records,
    distances: Records,
    likeness: Records,
    sums: Records,
) -> Records:
    """The probability of each candidate of a Shortlist, given the graph as it stands."""
    network, first = ranker[0], sums.copy()
    graph = describe_graph(rows, links, at, distances, likeness)
    accumulate(first, as_matrix(graph), network.graph)
    hidden = repeated(network.second_bias, len(first))
    accumulate(hidden, first, network.second)
    return softmax(hidden, network.output)
