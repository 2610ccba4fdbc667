"""A network that scores each candidate: features → ReLU layers → a softmax over the candidates.

It does not use BLAS, so that it skips the many inputs that are 0, starts no threads, and gives a
message exactly the same score whatever else is scored with it.

A network is a record of arrays, and a layer's weights have a row for each input. The first layer is
split so that only its `graph` part is ever recomputed: `child` reads the message's own traits, and
`fixed` the other inputs. Then comes `output`, or a `second` layer and `output`.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from unbraid.core.buffer import Array
from unbraid.scoring.default.compiled import inlined
from unbraid.scoring.default.vectorised import add_product

_CACHE_LINE = 64


def as_record(parts: Mapping[str, Array]) -> Array:
    """Pack arrays into an array of one record, so that the compiler knows every loop's length."""
    fields, size = {}, 0
    for name in sorted(parts):  # Each starts a cache line, so that no vector load spans two.
        fields[name] = np.dtype((parts[name].dtype, parts[name].shape)), size
        size += parts[name].nbytes + -parts[name].nbytes % _CACHE_LINE
    dtype = np.dtype(fields, align=True)  # type: ignore[call-overload]
    memory = np.zeros(dtype.itemsize + _CACHE_LINE, np.uint8)
    record: Array = np.frombuffer(memory, dtype, 1, -memory.ctypes.data % _CACHE_LINE)
    for name, weights in parts.items():
        record[name] = weights
    return record


def parts_of(network: Array) -> dict[str, Array]:
    return {name: network[name][0] for name in network.dtype.names or ()}


@inlined
def repeated(values: Array, count: int) -> Array:
    matrix = np.empty((count, len(values)), np.float32)
    for row in range(count):
        for column in range(len(values)):
            matrix[row, column] = values[column]
    return matrix


def _accumulate_in_numpy(sums: Array, inputs: Array, weights: Array) -> None:
    sums += np.maximum(inputs[: len(sums), : len(weights)], 0) @ weights


@partial(inlined, in_python=_accumulate_in_numpy)
def accumulate(sums: Array, inputs: Array, weights: Array) -> None:
    """Add relu(inputs) @ weights to `sums`. No feature is negative, so this serves every layer."""
    for row in range(len(sums)):
        add_product(sums, inputs, row, weights)


@inlined
def first_layer(child: Array, fixed: Array, network: Any) -> Array:
    """Return the first layer's sums, without the graph's part. `child` starts with the traits."""
    own = repeated(network.first_bias, 1)
    accumulate(own, child, network.child)
    sums = repeated(own[0], len(fixed))
    accumulate(sums, fixed, network.fixed)
    return sums


@inlined
def scores_of(hidden: Array, output: Array) -> Array:
    """Return each candidate's score, given its last hidden layer."""
    scores = np.zeros(len(hidden), np.float32)
    for row in range(len(hidden)):
        score = np.float32(0)
        for unit in range(len(output)):
            score += max(hidden[row, unit], np.float32(0)) * output[unit]
        scores[row] = score
    return scores


@inlined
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
