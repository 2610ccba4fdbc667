"""The first of the two passes: of up to 56 candidates, keep the few that stand a chance."""

from typing import NamedTuple

import numpy as np

from unbraid.core.tape import Records
from unbraid.scoring.default.compiled import compiled
from unbraid.scoring.default.network import Network, as_matrix, begin, finish
from unbraid.scoring.default.notes import Reader
from unbraid.scoring.default.pairs import MAX_CANDIDATES, describe_pairs

MAX_SHORTLIST = 12
_HOPELESS = 0.001
_NO_GRAPH = np.zeros((MAX_CANDIDATES, 0), np.float32)


class Shortlist(NamedTuple):
    """The message itself comes first, and then the others, nearest first."""

    distances: Records
    pairs: Records
    probabilities: Records
    cosines: Records


def shortlist(reader: Reader, at: int, network: Network) -> Shortlist:
    distances, records, cosines = describe_pairs(reader.rows.records, at, reader.idf)
    pairs = as_matrix(records)
    sums = first_layer(reader, at, distances, pairs, network)
    probabilities = finish(
        sums, _NO_GRAPH, network.graph, network.second, network.second_bias, network.output
    )
    kept = _likeliest(probabilities)
    return Shortlist(distances[kept], pairs[kept], probabilities[kept], cosines)


def first_layer(
    reader: Reader, at: int, distances: Records, pairs: Records, network: Network
) -> Records:
    traits = as_matrix(reader.traits.records)
    return begin(
        traits,
        at,
        distances,
        pairs,
        network.child,
        network.candidate,
        network.pair,
        network.first_bias,
    )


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
