"""The small network that rescores a link's candidates, from an excerpt's vectors and features.

It uses only what NumPy and torch have in common, so that training and serving run the same code.
"""

from collections.abc import Callable
from typing import Any

from unbraid.scoring.local.excerpt import FEATURES

#: An array of `library`, which is either NumPy or torch.
Array = Any
_ITSELF, _LATER, _FOLLOWS, _PARENT, _THREAD = map(
    FEATURES.index, ("is_itself", "is_later", "follows", "parent_share", "thread_share")
)
#: The number of `groups` in `scores`, each of which is averaged for the score of a new thread.
_GROUPS = 6


def layer_sizes(encoded: int, width: int) -> dict[str, tuple[int, int]]:
    """Return each layer's numbers of inputs and outputs. `encoded` is a message's vector size."""
    return {
        "message": (encoded, width),
        "pair": (3 * width + 3 + len(FEATURES), width),
        "pair_again": (width, width),
        "candidate": (width, 1),
        "stretch": (_GROUPS * width + 4, width),  # the stored name of the whole excerpt's layer
        "start": (width, 1),
    }


def scores(
    library: Any,
    weights: Any,
    vectors: Array,
    features: Array,
    present: Array,
    odds: Array,
    drop: Callable[[Array], Array] = lambda values: values,
) -> Array:
    """Return the revised log-odds, indexed by excerpt and candidate.

    `odds` holds the first model's probabilities. The other arrays are indexed by excerpt and
    message, with the candidates first. `present` is 0 for padding, and `drop` applies dropout.
    """

    def layer(name: str, *inputs: Array) -> Array:
        return library.concat(inputs, axis=-1) @ weights[name] + weights[f"{name}_bias"]

    itself, later, follows = (features[..., each] for each in (_ITSELF, _LATER, _FOLLOWS))
    earlier, parents = present - later - itself, features[..., _PARENT]
    thread = features[..., _THREAD] * earlier

    vectors = (vectors - weights["centre"]) * weights["scale"]
    topics = _unit(vectors[:, :, -1])
    topic, before, ahead = (_unit(_mean(topics, each)) for each in (itself, thread, follows))
    likeness = [_likeness(topics, each) for each in (topic, before, ahead)]

    messages = drop(layer("message", drop(vectors.reshape(*present.shape, -1))))
    own = library.broadcast_to(_mean(messages, itself), messages.shape)
    pairs = layer("pair", messages, own, messages * own, *likeness, features)
    pairs = layer("pair_again", pairs.clip(min=0)).clip(min=0)

    groups = itself, parents, thread, earlier, later * follows, later * (1 - follows)
    sides = _unit(_mean(topics, earlier)), _unit(_mean(topics, later + itself))
    changes = [_likeness(one, other) for one in (before, sides[0]) for other in (ahead, sides[1])]
    whole = layer("stretch", *(_mean(pairs, each) for each in groups), *changes).clip(min=0)

    shifts = layer("candidate", pairs)[..., 0] + itself * layer("start", drop(whole))[..., 0]
    return library.log(odds.clip(min=1e-9)) + shifts[:, : odds.shape[1]]


def _mean(values: Array, shares: Array) -> Array:
    """Return the weighted mean over each excerpt's messages."""
    return shares[:, None] @ values / (shares.sum(axis=1)[:, None, None] + 1e-3)


def _unit(values: Array) -> Array:
    return values / ((values * values).sum(axis=-1, keepdims=True) + 1e-6) ** 0.5


def _likeness(units: Array, unit: Array) -> Array:
    """Return the cosine, scaled to vary about as much as the other inputs do."""
    return 4 * (units @ unit.mT)
