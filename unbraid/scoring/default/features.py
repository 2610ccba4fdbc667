"""Matches a saved model's weights to the current features, by the names that the model lists.

A model therefore survives changes to the features. Features that were added since its training get
zero weights, and the weights of features that were removed for never firing are dropped.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from unbraid.core.buffer import Array
from unbraid.scoring.default.graph import GRAPH
from unbraid.scoring.default.pairs import PAIR
from unbraid.scoring.default.scales import names
from unbraid.scoring.default.traits import TRAITS

FEATURES = {"traits": names(TRAITS), "pair": names(PAIR), "graph": names(GRAPH)}
_ALWAYS_ZERO = {"join"}


def match_rows(weights: Array, groups: Sequence[str], listed: Mapping[str, Sequence[str]]) -> Array:
    """Turn rows for the `listed` features of these groups into rows for the current features."""
    if len(weights) != sum(len(listed[group]) for group in groups):
        raise ValueError("its weights have the wrong shape for the features that it lists")
    rows, matched = iter(weights), []
    for group in groups:
        if unknown := set(listed[group]) - {*FEATURES[group], *_ALWAYS_ZERO}:
            raise ValueError(f"it reads features that this version lacks: {sorted(unknown)}")
        by_name = dict(zip(listed[group], rows, strict=False))
        matched += [by_name.get(name, np.zeros_like(weights[0])) for name in FEATURES[group]]
    return np.stack(matched)
