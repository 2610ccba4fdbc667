"""The lexicon: a model's idf, word vectors and dialogue-act network, in one NumPy record."""

from collections.abc import Mapping

import numpy as np

from unbraid.core.buffer import Array
from unbraid.scoring.default.acts import VECTOR_INPUTS
from unbraid.scoring.default.meaning import DIMENSIONS
from unbraid.scoring.default.network import as_record
from unbraid.scoring.default.scales import names
from unbraid.scoring.default.traits import ACTS, TRAITS


def act_shapes(width: int) -> dict[str, tuple[int, ...]]:
    """Return the tensor shapes of the network in `acts`, for a hidden layer of this width."""
    return {
        "child": (len(names(TRAITS)), width),
        "fixed": (VECTOR_INPUTS, width),
        "first_bias": (width,),
        "output": (width, len(ACTS)),
        "output_bias": (len(ACTS),),
    }


def as_lexicon(idf: Array, parts: Mapping[str, Array] | None = None) -> Array:
    """Build the record. `parts` may hold word vectors (`keys`, `vectors`) and the act network.

    Without `parts`, the features that need them are 0 and cost no time.
    """
    nothing = {name: np.zeros(shape, np.float32) for name, shape in act_shapes(1).items()}
    nothing |= {"keys": np.zeros(1, np.uint32), "vectors": np.zeros((1, DIMENSIONS), np.int8)}
    return as_record(nothing | dict(parts or {}) | {"idf": idf})
