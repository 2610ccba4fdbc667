"""What a message reads as, by its text alone: a new question, an answer, the end of a talk.

A small network judges this once, from the message's word vectors and the traits of its text. Its
outputs join the message's traits, so they also describe it as a candidate and as a later message.
"""

from typing import Any

import numpy as np

from unbraid.core.buffer import Array
from unbraid.scoring.default.compiled import inner
from unbraid.scoring.default.meaning import DIMENSIONS, TOPIC
from unbraid.scoring.default.network import accumulate, begin, repeated
from unbraid.scoring.default.scales import names
from unbraid.scoring.default.traits import ACTS, STEP, TRAITS

_TRAITS = len(names(TRAITS))
_FIRST_ACT = _TRAITS - len(ACTS)
#: The network reads the MEAN, FIRST and LAST vectors.
VECTOR_INPUTS = TOPIC * DIMENSIONS


@inner
def act_inputs(row: Any, summary: Array) -> tuple[Array, Array]:
    """One row of traits, and one of vectors, which are shifted since no input may be negative."""
    traits, vectors = np.empty((1, _TRAITS), np.float32), np.empty((1, VECTOR_INPUTS), np.float32)
    for trait in range(_TRAITS):
        traits[0, trait] = row.traits[trait] * np.float32(STEP)
    for vector in range(TOPIC):
        for axis in range(DIMENSIONS):
            vectors[0, vector * DIMENSIONS + axis] = 4 + 4 * summary[vector, axis]
    return traits, vectors


@inner
def fill_acts(row: Any, summary: Array, network: Any) -> None:
    """Each is the square root of a probability, so that a byte can tell small ones apart."""
    traits, vectors = act_inputs(row, summary)
    scores = repeated(network.output_bias, 1)
    accumulate(scores, begin(traits, vectors, network), network.output)
    for act in range(_TRAITS - _FIRST_ACT):
        row.traits[_FIRST_ACT + act] = np.sqrt(1 / (1 + np.exp(-scores[0, act]))) / STEP + 0.5
