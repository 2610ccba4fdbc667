"""What a message is about, from a table of word vectors that covers some fifty languages.

The table is keyed by a hash of each word, so it needs no tokeniser and holds no text. A word that
it lacks takes the vector of its longest known prefix, which serves for most inflected forms.
"""

from typing import Any

import numpy as np

from unbraid.core.buffer import Array
from unbraid.scoring.default.compiled import inlined
from unbraid.scoring.default.words import (
    IDF_SIZE,
    RAREST,
    UNSPACED,
    hash_of,
    kind_of,
    word_id,
)

DIMENSIONS = 64
#: Only so many letters of a word count, and so many characters where a script has no spaces.
MAX_LETTERS, MAX_UNSPACED = 12, 4
#: A prefix that is shorter than this says nothing about its word.
_MIN_PREFIX = 3
#: A row stores its `meaning` in bytes, as a vector with this norm.
_LENGTH = 127
#: Four vectors summarise a message. TOPIC is a mean in which rare words weigh most.
MEAN, FIRST, LAST, TOPIC = range(4)


def key_of(word: str) -> int:
    return hash_of([*map(ord, word)], 0, min(len(word), MAX_LETTERS))


@inlined
def summarise(points: Array, lexicon: Any) -> Array:
    """Return the MEAN, FIRST, LAST and TOPIC vectors of a text, each with a norm of 1 or 0."""
    words, start, found = np.empty((len(points), 2), np.int32), 0, 0  # entries, and stems' ids
    while start < len(points):
        kind, end = kind_of(points[start]), start + 1
        unspaced = kind == UNSPACED
        limit = min(start + MAX_UNSPACED, len(points)) if unspaced else len(points)
        while end < limit and kind_of(points[end]) == kind:
            end += 1
        if kind:
            shortest = 1 if unspaced else min(end - start, _MIN_PREFIX)
            entry, length = _longest_prefix(lexicon.keys, points, start, end, shortest)
            if unspaced:  # the next word starts where this one ends
                end = start + max(length, 1)
            if length:
                words[found, 0], words[found, 1] = entry, word_id(points, start, end)
                found += 1
        start = end
    # In a loop of their own, the processor can fetch several words' vectors from memory at once.
    sums = np.zeros((4, DIMENSIONS), np.float32)
    for word in range(found):
        entry, weight = words[word, 0], (lexicon.idf[words[word, 1] % IDF_SIZE] / RAREST) ** 2
        for axis in range(DIMENSIONS):
            value = np.float32(lexicon.vectors[entry, axis])
            sums[MEAN, axis] += value
            sums[TOPIC, axis] += value * np.float32(weight)
    for axis in range(DIMENSIONS if found else 0):
        sums[FIRST, axis] = lexicon.vectors[words[0, 0], axis]
        sums[LAST, axis] = lexicon.vectors[words[found - 1, 0], axis]
    for vector in range(len(sums)):
        scale = np.float32(1 / max(np.sqrt(_dot(sums[vector], sums[vector])), 1e-9))
        for axis in range(DIMENSIONS):
            sums[vector, axis] *= scale
    return sums


@inlined
def _longest_prefix(
    keys: Array, points: Array, start: int, end: int, shortest: int
) -> tuple[int, int]:
    """Return the table index and length of the longest known prefix. The length is 0 for none."""
    for length in range(min(end - start, MAX_LETTERS), shortest - 1, -1):
        key = hash_of(points, start, start + length)
        entry = _place_of(key, keys)
        if keys[entry] == key:
            return entry, length
    return 0, 0


@inlined
def _place_of(key: int, keys: Array) -> int:
    """Return the index of the last of the sorted keys that is at most `key`, or else 0.

    Hashes are evenly spread, so interpolation misses the CPU's cache less than a binary search.
    """
    last = len(keys) - 1
    wide: Any = np.int64(key)
    at: int = wide * last >> 32
    for _ in range(3):
        at = min(max(at + ((wide - np.int64(keys[at])) * last >> 32), 0), last)
    while at < last and keys[at + 1] <= key:
        at += 1
    while at > 0 and keys[at] > key:
        at -= 1
    return at


@inlined
def fill_meaning(topic: Array, row: Any) -> None:
    for axis in range(DIMENSIONS):
        row.meaning[axis] = np.rint(topic[axis] * _LENGTH)
        row.has_meaning |= row.meaning[axis] != 0


@inlined
def add_meaning(total: Array, row: Any) -> None:
    for axis in range(DIMENSIONS):
        total[axis] += row.meaning[axis]


@inlined
def closeness(one: Any, other: Any) -> float:
    """Return the cosine of two rows' meanings, or 0 if it is negative."""
    if not one.has_meaning:
        return 0.0
    product = np.int32(0)
    for axis in range(DIMENSIONS):
        product = np.int32(product + np.int32(one.meaning[axis]) * np.int32(other.meaning[axis]))
    return max(int(product), 0) / _LENGTH**2


@inlined
def closeness_of_sums(one: Array, other: Array) -> float:
    """Return the cosine of two sums of meanings, or 0 if it is negative."""
    lengths: float = np.sqrt(_dot(one, one)) * np.sqrt(_dot(other, other))
    return max(_dot(one, other), 0.0) / max(lengths, 1.0)


@inlined
def _dot(one: Array, other: Array) -> float:
    total = np.float32(0)
    for axis in range(DIMENSIONS):
        total += np.float32(one[axis]) * np.float32(other[axis])
    return total  # type: ignore[return-value]
