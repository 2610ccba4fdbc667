"""Measures how far a message's words overlap with those of each recent message."""

import numpy as np

from unbraid.core.buffer import Array
from unbraid.scoring.default.compiled import inlined
from unbraid.scoring.default.scales import RECENT, named
from unbraid.scoring.default.words import MAX_WORDS, rarity_of, shared

#: `cosine` is the tf-idf cosine. A word that is rare by its idf can still be in every message of
#: one channel, so `echo` divides each word's weight among the recent messages that contain it. A
#: message's echoes sum to less than 1, and the remainder is the weight of its new words.
LIKENESS = named("cosine echo")
_UNIT = 1 << 20


@inlined
def describe_likeness(rows: Array, at: int) -> Array:
    """Return a LIKENESS for each distance up to RECENT. Distance 0 holds the remaining echo."""
    row, likeness = rows[at], np.zeros(RECENT + 1, LIKENESS)
    bits, uses = np.zeros(RECENT + 1, np.int32), np.zeros(MAX_WORDS, np.int32)
    distances, count = np.empty(RECENT + 1, np.int32), 0  # of the messages that share any word
    for distance in range(1, min(at, RECENT) + 1):
        distances[count], bits[count] = distance, shared(row, rows[at - distance])
        count += bits[count] != 0
    for place in range(count):
        for slot in range(MAX_WORDS):
            uses[slot] += bits[place] >> slot & 1

    # The weights are integers, so that the compiler can reorder their sums and get the same result.
    weights, shares = np.zeros(MAX_WORDS, np.int32), np.zeros(MAX_WORDS, np.int32)
    for slot in range(row.word_count):
        weights[slot] = _UNIT * rarity_of(row.words[slot]) ** 2
        shares[slot] = weights[slot] / (uses[slot] + 0.5)
    square, left = _UNIT * (row.norm**2 + 0.1), _UNIT * row.norm**2
    for place in range(count):
        distance, weight, share = distances[place], np.int32(0), np.int32(0)
        for slot in range(MAX_WORDS):
            has = np.int32(bits[place] >> slot & 1)
            weight = np.int32(weight + has * weights[slot])
            share = np.int32(share + has * shares[slot])
        likeness[distance].cosine = weight / max(_UNIT * row.norm * rows[at - distance].norm, 1)
        likeness[distance].echo = share / square
        left -= share
    likeness[0].echo = max(left, 0) / square
    return likeness
