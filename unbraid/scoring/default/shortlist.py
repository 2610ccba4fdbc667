"""The first of the two passes: of up to 56 candidates, keep the few that stand a chance."""

from typing import NamedTuple

import numpy as np

from unbraid.core.tape import Records
from unbraid.scoring.default.compiled import compiled
from unbraid.scoring.default.network import Network, as_matrix, begin, finish
from unbraid.scoring.default.pairs import describe_pairs

MAX_SHORTLIST = 12
_HOPELESS = 0.001


class Shortlist(NamedTuple):
    """All of a message's scoring that no link and no later message can change.

    The message itself comes first, and then the other candidates, nearest first.
    """

    distances: Records
    pairs: Records
    probabilities: Records
    cosines: Records
    #: The ranker's first layer, but for the graph's share.
    sums: Records


@compiled
def shortlist(
    rows: Records, traits: Records, at: int, idf: Records, shortlister: Network, ranker: Network
) -> tuple[Records, Records, Records, Records, Records]:
    """A Shortlist's fields. It is one call, since each crossing from Python is costly."""
    distances, records, cosines = describe_pairs(rows, at, idf)
    pairs, traits = as_matrix(records), as_matrix(traits)
    no_graph = np.empty((len(pairs), 0), np.float32)
    probabilities = finish(begin(traits, at, distances, pairs, shortlister), no_graph, shortlister)
    kept = _likeliest(probabilities)
    for place in range(len(kept)):  # not pairs[kept], which takes Numba long to compile
        slot = kept[place]
        distances[place], probabilities[place] = distances[slot], probabilities[slot]
        records[place] = records[slot]
    count = len(kept)
    sums = begin(traits, at, distances[:count], pairs, ranker)
    return distances[:count], pairs[:count].copy(), probabilities[:count], cosines, sums


@compiled
def _likeliest(probabilities: Records) -> Records:
    kept = np.zeros(MAX_SHORTLIST, np.int64)
    count = 1
    for slot in range(1, len(probabilities)):
        if probabilities[slot] >= _HOPELESS:
            better = 0
            for other in range(1, len(probabilities)):
                better += probabilities[other] > probabilities[slot]
            if better < MAX_SHORTLIST - 1 and count < MAX_SHORTLIST:
                kept[count] = slot
                count += 1
    return kept[:count]
