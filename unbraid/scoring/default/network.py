"""A network that scores each candidate: features → ReLU layers → a softmax over the candidates.

Plain loops, not BLAS. Most inputs are 0 and can be skipped, no threads are started, and a
message's score is the same to the last bit whatever is scored beside it.

A network is a record of arrays, and a layer's weights have a row for each input. The first layer
is cut by kind of input, so that only its `graph` part is ever redone: `child` is for the message's
own traits, and `fixed` for the rest. After it comes `output`, or a `second` layer and `output`.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from unbraid.core.buffer import Array
from unbraid.scoring.default.compiled import inner


def as_record(parts: Mapping[str, Array]) -> Array:
    """An array of one record, so that the compiler knows the length of every loop."""
    fields = [(name, parts[name].dtype, parts[name].shape) for name in sorted(parts)]
    record = np.zeros(1, np.dtype(fields, align=True))
    for name, weights in parts.items():
        record[name] = weights
    return record


def parts_of(network: Array) -> dict[str, Array]:
    return {name: network[name][0] for name in network.dtype.names or ()}


@inner
def repeated(values: Array, count: int) -> Array:
    matrix = np.empty((count, len(values)), np.float32)
    for row in range(count):
        for column in range(len(values)):
            matrix[row, column] = values[column]
    return matrix


def _accumulate_in_numpy(sums: Array, inputs: Array, weights: Array) -> None:
    sums += np.maximum(inputs[: len(sums), : len(weights)], 0) @ weights


@partial(inner, in_python=_accumulate_in_numpy)
def accumulate(sums: Array, inputs: Array, weights: Array) -> None:
    """Add relu(inputs) @ weights to `sums`. No feature is negative, so this serves every layer."""
    live = np.empty(len(weights) + 1, np.uint32)
    for row in range(len(sums)):
        count = 0
        for column in range(len(weights)):  # list those that matter, with no branch to mispredict
            live[count] = column
            count += inputs[row, column] > 0
        for start in range(0, count - 3, 4):  # four at a time, so `sums` is written less often
            a, b, c, d = live[start], live[start + 1], live[start + 2], live[start + 3]
            x, y, z, w = inputs[row, a], inputs[row, b], inputs[row, c], inputs[row, d]
            for n in range(weights.shape[1]):
                sums[row, n] = (
                    sums[row, n]
                    + x * weights[a, n]
                    + y * weights[b, n]
                    + z * weights[c, n]
                    + w * weights[d, n]
                )
        for start in range(count - count % 4, count):
            a, x = live[start], inputs[row, live[start]]
            for n in range(weights.shape[1]):
                sums[row, n] += x * weights[a, n]


@inner
def begin(child: Array, fixed: Array, network: Any) -> Array:
    """The first layer's sums, but for any share of the graph's. `child` starts with its traits."""
    own = repeated(network.first_bias, 1)
    accumulate(own, child, network.child)
    sums = repeated(own[0], len(fixed))
    accumulate(sums, fixed, network.fixed)
    return sums


@inner
def scores_of(hidden: Array, output: Array) -> Array:
    """Each candidate's score, from its last hidden layer."""
    scores = np.zeros(len(hidden), np.float32)
    for row in range(len(hidden)):
        score = np.float32(0)
        for unit in range(len(output)):
            score += max(hidden[row, unit], np.float32(0)) * output[unit]
        scores[row] = score
    return scores


@inner
def softmax(scores: Array) -> Array:
    odds, best, total = np.empty(len(scores), np.float32), -np.inf, 0.0
    for score in scores:
        best = max(best, score)
    for row in range(len(scores)):
        odds[row] = np.exp(np.float32(scores[row] - best))
        total += odds[row]
    for row in range(len(scores)):
        odds[row] /= total
    return odds
