"""Splits text in any script into words, and measures how far two messages' words overlap.

A word is a hash of its first few letters, so a model holds no text. In a row, the word's top byte
holds its rarity.
"""

from functools import lru_cache, partial
from typing import Any

import numpy as np

from unbraid.core.buffer import Array
from unbraid.scoring.default.compiled import compiled, inlined
from unbraid.scoring.default.vectorised import find_among

#: Only the start of a long paste is read, and only its rarest words are kept.
MAX_CHARACTERS, MAX_WORDS = 1000, 16
#: The idf table has IDF_SIZE entries, whose values run from 0 to RAREST.
IDF_SIZE, RAREST = 1 << 17, 255
_STEM, _HASH_BITS = 7, 24

#: These accents and Indic vowel signs are parts of words, although `isalnum` rejects them.
_MARKS = ((0x300, 0x36F), (0x591, 0x5BD), (0x64B, 0x65F), (0x900, 0x963), (0x966, 0xDFF))
#: Thai, Lao, Myanmar, Khmer, kana and Han have no spaces, so each two characters count as a word.
_NO_SPACES = (
    (0xE00, 0xEFF),
    (0x1000, 0x109F),
    (0x1780, 0x17FF),
    (0x3040, 0x30FF),
    (0x3400, 0x9FFF),
)
LETTER, UNSPACED = 1, 2


def _character_kinds() -> Array:
    """Return each code point's kind. The last entry stands for all later ones, which are Han."""
    kinds = np.strings.isalnum(np.arange(0x20001, dtype=np.uint32).view("U1")).astype(np.uint8)
    kinds[ord("_")], kinds[-1] = LETTER, UNSPACED
    for kind, ranges in ((LETTER, _MARKS), (UNSPACED, _NO_SPACES)):
        for first, last in ranges:
            kinds[first : last + 1] = kind
    return kinds


KINDS = _character_kinds()


def encoded(text: str) -> bytes:
    """Encode text as code points for compiled code. A byte-order mark comes first."""
    return text.encode("utf-32", "replace")


@inlined
def hash_of(points: Any, start: int, end: int) -> int:
    """Return the 32-bit FNV-1a hash of these code points."""
    mixed = 0x811C9DC5
    for at in range(start, end):
        mixed = (mixed ^ points[at]) * 0x01000193 & 0xFFFFFFFF
    return mixed


@inlined
def word_id(points: Any, start: int, end: int) -> int:
    """Return a hash, never 0, that is equal for "install" and "installing": it reads the stem."""
    mixed: int = hash_of(points, start, min(end, start + _STEM))
    return max((mixed ^ mixed >> 15) % (1 << _HASH_BITS), 1)


@lru_cache(maxsize=1 << 13)
def id_of(word: str) -> int:
    return word_id([*map(ord, word[:_STEM])], 0, len(word))


@inlined
def kind_of(point: int) -> int:
    """Return LETTER, UNSPACED, or 0 for a character that is not part of a word."""
    return KINDS[min(point, len(KINDS) - 1)]  # type: ignore[no-any-return]


@compiled
def word_ids(text: bytes) -> Array:
    """Return the ids of the words in `encoded` lower-case text, in order."""
    points = np.frombuffer(text, np.uint32)
    ids, count, start = np.empty(len(points), np.uint32), 0, 0
    while start < len(points):
        kind, end = kind_of(points[start]), start + 1
        while end < len(points) and kind_of(points[end]) == kind:
            end += 1
        if kind == LETTER:
            ids[count] = word_id(points, start, end)
            count += 1
        elif kind == UNSPACED:
            for pair in range(start, max(end - 1, start + 1)):
                ids[count] = word_id(points, pair, min(pair + 2, end))
                count += 1
        start = end
    return ids[:count]


@inlined
def fill_words(ids: Array, idf: Array, row: Any) -> None:
    """Fill a row's words, rarest first, and its norm."""
    for each in ids:
        word, place = np.int64(idf[each % IDF_SIZE]) << _HASH_BITS | each, 0
        while place < MAX_WORDS and row.words[place] > word:
            place += 1
        if place < MAX_WORDS and row.words[place] != word:
            for later in range(MAX_WORDS - 1, place, -1):
                row.words[later] = row.words[later - 1]
            row.words[place] = word
            row.word_count += row.word_count < MAX_WORDS
    row.norm = np.sqrt(_weight_of(row, -1))


@inlined
def rarity_of(word: int) -> float:
    return (word >> _HASH_BITS) / RAREST


def _shared_in_python(one: Any, other: Any) -> int:
    ours, theirs = one.words[: one.word_count].tolist(), other.words.tolist()
    return sum(1 << slot for slot, word in enumerate(ours) if word in theirs)


@partial(inlined, in_python=_shared_in_python)
def shared(one: Any, other: Any) -> int:
    """Return a bit mask of the words of `one` that `other` has too."""
    bits: int = find_among(one.words, other.words) & (1 << one.word_count) - 1
    return bits


@inlined
def _weight_of(row: Any, bits: int) -> float:
    """Return the sum of the squared rarities of the row's words that `bits` selects."""
    total = 0
    for slot in range(MAX_WORDS):
        rarity = row.words[slot] >> _HASH_BITS
        total += (bits >> slot & 1) * rarity * rarity
    return total / RAREST**2


@inlined
def cosine(one: Any, other: Any) -> float:
    """Return the cosine of two rows' tf-idf vectors."""
    bits = shared(one, other)
    return _weight_of(one, bits) / max(one.norm * other.norm, 1e-9) if bits else 0.0
