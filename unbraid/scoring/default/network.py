"""A network that scores each candidate: features → two ReLU layers → a softmax over candidates.

Plain loops, not BLAS. Most inputs are 0 and can be skipped, no threads are started, and a
message's score is the same to the last bit whatever is scored beside it.
"""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from unbraid.core.tape import Records
from unbraid.scoring.default.compiled import compiled


class Network(NamedTuple):
    """The first layer is cut by kind of input, so that only its `graph` part is ever redone."""

    child: Records
    candidate: Records
    pair: Records
    graph: Records
    first_bias: Records
    second: Records
    second_bias: Records
    output: Records


@register_jitable  # type: ignore[untyped-decorator]
def as_matrix(records: Records) -> Records:
    """Named features, as a row of floats for each record."""
    return records.view(np.float32).reshape(len(records), -1)


@compiled
def _accumulate(total: Records, inputs: Records, weights: Records, live: Records) -> None:
    """total += relu(inputs) @ weights. No feature is negative, so this serves every layer."""
    count = 0
    for row in range(len(inputs)):  # list the rows that matter, with no branch to mispredict
        live[count] = row
        count += inputs[row] > 0
    for start in range(0, count - 3, 4):  # four at a time, so `total` is written less often
        a, b, c, d = live[start], live[start + 1], live[start + 2], live[start + 3]
        x, y, z, w = inputs[a], inputs[b], inputs[c], inputs[d]
        for n in range(len(total)):
            total[n] = (
                total[n]
                + x * weights[a, n]
                + y * weights[b, n]
                + z * weights[c, n]
                + w * weights[d, n]
            )
    for start in range(count - count % 4, count):
        a, x = live[start], inputs[live[start]]
        for n in range(len(total)):
            total[n] += x * weights[a, n]


@compiled
def begin(
    traits: Records, at: int, distances: Records, pairs: Records, network: Network
) -> Records:
    """The first layer's sums, but for the graph's share."""
    candidate, pair, bias = network.candidate, network.pair, network.first_bias
    shared, live = bias.copy(), np.empty(len(candidate) + len(pair), np.uint32)
    _accumulate(shared, traits[at], network.child, live)
    sums = np.empty((len(distances), len(bias)), np.float32)
    for slot in range(len(distances)):
        for column in range(len(shared)):
            sums[slot, column] = shared[column]
        _accumulate(sums[slot], traits[at - distances[slot]], candidate, live)
        _accumulate(sums[slot], pairs[slot], pair, live)
    return sums


@compiled
def finish(sums: Records, graph: Records, network: Network) -> Records:
    """Each candidate's probability."""
    weights, second, output = network.graph, network.second, network.output
    scores, live = np.zeros(len(sums)), np.empty(len(weights) + len(second), np.uint32)
    first, hidden = np.empty_like(network.first_bias), np.empty_like(network.second_bias)
    best = -np.inf
    for slot in range(len(sums)):
        for unit in range(len(first)):
            first[unit] = sums[slot, unit]
        for unit in range(len(hidden)):
            hidden[unit] = network.second_bias[unit]
        _accumulate(first, graph[slot], weights, live)
        _accumulate(hidden, first, second, live)
        for unit in range(len(hidden)):
            scores[slot] += max(hidden[unit], 0) * output[unit]
        best = max(best, scores[slot])
    total = 0.0
    for slot in range(len(scores)):
        scores[slot] = np.exp(scores[slot] - best)
        total += scores[slot]
    for slot in range(len(scores)):
        scores[slot] /= total
    return scores
