"""What the features share: how far they look, the kinds of mention, and how counts are scaled."""

from typing import Any

import numpy as np

from unbraid.core.buffer import Array
from unbraid.scoring.default.compiled import inner

#: No feature looks further back than this, so a channel can be rebuilt from its latest rows.
MAX_DISTANCE = 255
#: Words and threads are compared over this many messages.
RECENT = 100

MAX_MENTIONS = 4
NOBODY = -1
#: The kinds of mention, best first: an exact nick that leads the line or ends a !command; one
#: elsewhere; a prefix or a slip of the finger; and a nick that is also a common word.
LEADING, INLINE, FUZZY, COMMON = 1, 2, 3, 4

_LOG = (np.log1p(np.arange(4096)) / 4).astype(np.float32)


def named(words: str) -> np.dtype[Any]:
    """A record of features. Code fills it by name; the networks read it as a row of floats."""
    return np.dtype([(name, np.float32) for name in words.split()])


def names(features: np.dtype[Any]) -> list[str]:
    return list(features.names or ())


@inner
def as_matrix(records: Array) -> Array:
    """Named features, as a row of floats for each record."""
    return records.view(np.float32).reshape(len(records), -1)


@inner
def scaled(count: int) -> float:
    """log1p of a count, a distance or a number of minutes, brought to about 1."""
    return _LOG[min(count, len(_LOG) - 1)]  # type: ignore[no-any-return]


@inner
def nearness(distance: int) -> float:
    """About 1 for the one just before, falling towards 0; and 0 for a distance of 0, or never."""
    return 1.17 - scaled(distance) * 0.75 if distance else 0.0


@inner
def seconds_between(earlier: Any, later: Any) -> int:
    """Of two rows."""
    return 60 * int(later.minute - earlier.minute) + int(later.second) - int(earlier.second)


@inner
def own_last(rows: Array, index: int, first: int) -> int:
    """Where the speaker at `index` last spoke before it; -1 if that is not from `first` on."""
    earlier = index - rows[index].since_own_last
    return earlier if first <= earlier < index else -1
