"""Predicts a message's dialogue acts, such as a new question or an answer, from its text alone.

A small network runs once for each message, on its word vectors and the traits of its text. The
outputs become traits, so they also describe the message as a candidate and as a later message.
"""

from typing import Any

import numpy as np

from unbraid.core.buffer import Array
from unbraid.scoring.default.compiled import inlined
from unbraid.scoring.default.meaning import DIMENSIONS, TOPIC
from unbraid.scoring.default.network import accumulate, first_layer, repeated
from unbraid.scoring.default.scales import names
from unbraid.scoring.default.traits import ACTS, STEP, TRAITS

_TRAITS = len(names(TRAITS))
_FIRST_ACT = _TRAITS - len(ACTS)
#: The network reads the MEAN, FIRST and LAST vectors.
VECTOR_INPUTS = TOPIC * DIMENSIONS


@inlined
def act_inputs(row: Any, summary: Array) -> tuple[Array, Array]:
    """Return the network's traits and vectors. Vectors are shifted, as no input may be negative."""
    traits, vectors = np.empty((1, _TRAITS), np.float32), np.empty((1, VECTOR_INPUTS), np.float32)
    for trait in range(_TRAITS):
        traits[0, trait] = row.traits[trait] * np.float32(STEP)
    for vector in range(TOPIC):
        for axis in range(DIMENSIONS):
            vectors[0, vector * DIMENSIONS + axis] = 4 + 4 * summary[vector, axis]
    return traits, vectors


@inlined
def fill_acts(row: Any, summary: Array, network: Any) -> None:
    """Store the square root of each act's probability, so that a byte tells small ones apart."""
    traits, vectors = act_inputs(row, summary)
    scores = repeated(network.output_bias, 1)
    accumulate(scores, first_layer(traits, vectors, network), network.output)
    for act in range(_TRAITS - _FIRST_ACT):
        row.traits[_FIRST_ACT + act] = np.sqrt(1 / (1 + np.exp(-scores[0, act]))) / STEP + 0.5
