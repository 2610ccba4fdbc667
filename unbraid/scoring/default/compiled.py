"""What the compiled features share: a message's record, the horizons, and one scale."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

#: No feature looks further back than this, so a channel can be rebuilt from its latest rows.
HORIZON = 255
#: Words and threads are compared over this many messages.
RECENT = 100

MAX_WORDS = 24
MAX_MENTIONS = 4
NOBODY = -1
#: The kinds of mention, best first: an exact nick that leads the line or ends a !command; one
#: elsewhere; a prefix or a slip of the finger; and a nick that is also a common word.
LEADING, INLINE, FUZZY, COMMON = 1, 2, 3, 4

#: A message as the features see it. People are numbers from the channel's roster.
ROW = np.dtype(
    [
        ("minute", np.int64),
        ("cues", np.int64),  # a bit for each of words.CUES
        ("spoken", np.bool_),  # not a system line
        ("speaker", np.int32),
        ("addressee", np.int32),
        ("mentioned", np.int32, MAX_MENTIONS),
        ("mention_kinds", np.uint8, MAX_MENTIONS),
        ("characters", np.int32),
        ("length", np.int32),  # in words
        ("word_count", np.int32),  # how many of `words` are in use
        ("words", np.uint32, MAX_WORDS),
        ("norm", np.float32),  # of its tf-idf vector
    ],
    align=True,
)

_Function = TypeVar("_Function", bound=Callable[..., Any])
_LOG = (np.log1p(np.arange(4096)) / 4).astype(np.float32)


def compiled(function: _Function) -> _Function:
    """Compile on first use, and keep the machine code on disk. It may fuse a * b + c."""
    jit = numba.njit(cache=True, error_model="numpy", fastmath={"contract"}, no_cfunc_wrapper=True)
    return cast("_Function", jit(function))


def named(words: str) -> np.dtype[Any]:
    """A record of features. Code fills it by name; the networks read it as a row of floats."""
    return np.dtype([(name, np.float32) for name in words.split()])


def names(features: np.dtype[Any]) -> list[str]:
    return list(features.names or ())


@compiled
def scaled(count: int) -> float:
    """log1p of a count, a distance or a number of minutes, brought to about 1."""
    return _LOG[min(count, len(_LOG) - 1)]  # type: ignore[no-any-return]


@compiled
def nearness(distance: int) -> float:
    """1 for the message just before, falling towards 0; and 0 for a distance of 0, or never."""
    return 1.17 - scaled(distance) * 0.75 if distance else 0.0


@compiled
def mention_kind(row: Any, person: int) -> int:
    for slot in range(MAX_MENTIONS):
        if row.mentioned[slot] == person:
            return row.mention_kinds[slot]  # type: ignore[no-any-return]
    return 0


@compiled
def overlap(one: Any, other: Any, idf: Any) -> tuple[float, int, float]:
    """Two rows' tf-idf cosine, the number of words that they share, and the rarest one's idf."""
    product, shared, rarest = 0.0, 0, 0.0
    for slot in range(one.word_count):
        word = one.words[slot]
        found = False
        for other_slot in range(MAX_WORDS):  # a fixed length, so that it is vectorised
            found |= other.words[other_slot] == word
        if found:
            weight = idf[word & (len(idf) - 1)]
            product += weight * weight
            shared += 1
            rarest = max(rarest, weight)
    return product / max(one.norm * other.norm, 1e-9), shared, rarest
