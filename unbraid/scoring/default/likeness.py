"""How like a message's words are to those of each recent one."""

import numpy as np

from unbraid.core.buffer import Array
from unbraid.scoring.default.compiled import inner
from unbraid.scoring.default.scales import RECENT, named
from unbraid.scoring.default.words import MAX_WORDS, rarity_of, shared

#: A word that the idf thinks rare can be all that a channel talks about. So besides the tf-idf
#: `cosine` there is the `echo`, for which each word's weight is shared out among the recent
#: messages that have it. A message's echoes come to less than 1, and the rest is its own.
LIKENESS = named("cosine echo")
_UNIT = 1 << 20


@inner
def describe_likeness(rows: Array, at: int) -> Array:
    """A LIKENESS by distance, for RECENT messages. That at 0 holds what has no echo."""
    row, likeness = rows[at], np.zeros(RECENT + 1, LIKENESS)
    bits, uses = np.zeros(RECENT + 1, np.int32), np.zeros(MAX_WORDS, np.int32)
    for distance in range(1, min(at, RECENT) + 1):
        bits[distance] = shared(row, rows[at - distance])
        for slot in range(MAX_WORDS):
            uses[slot] += bits[distance] >> slot & 1

    # In whole numbers, whose sums a compiler may put in any order.
    weights, shares = np.zeros(MAX_WORDS, np.int32), np.zeros(MAX_WORDS, np.int32)
    for slot in range(row.word_count):
        weights[slot] = _UNIT * rarity_of(row.words[slot]) ** 2
        shares[slot] = weights[slot] / (uses[slot] + 0.5)
    square, left = _UNIT * (row.norm**2 + 0.1), _UNIT * row.norm**2
    for distance in range(1, min(at, RECENT) + 1):
        weight = share = np.int32(0)
        for slot in range(MAX_WORDS):
            has = np.int32(bits[distance] >> slot & 1)
            weight = np.int32(weight + has * weights[slot])
            share = np.int32(share + has * shares[slot])
        likeness[distance].cosine = weight / max(_UNIT * row.norm * rows[at - distance].norm, 1)
        likeness[distance].echo = share / square
        left -= share
    likeness[0].echo = max(left, 0) / square
    return likeness
