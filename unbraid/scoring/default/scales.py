"""What the features share: how far they look, the kinds of mention, and how counts are scaled."""

from typing import Any

import numpy as np

from unbraid.core.buffer import Array
from unbraid.scoring.default.compiled import inlined

#: No feature looks further back than this, so a channel can be rebuilt from its latest rows.
MAX_DISTANCE = 255
#: Words and threads are compared over this many messages.
RECENT = 100

MAX_MENTIONS = 4
NOBODY = -1
#: The kinds of mention, best first: an exact nick that starts the line or ends a !command, an exact
#: nick elsewhere, a prefix or typo of a nick, and a nick that is also a common word.
LEADING, INLINE, FUZZY, COMMON = 1, 2, 3, 4

_LOG = (np.log1p(np.arange(4096)) / 4).astype(np.float32)


def named(words: str) -> np.dtype[Any]:
    """Return a record type of features. Code fills it by name, and networks read it as floats."""
    return np.dtype([(name, np.float32) for name in words.split()])


def names(features: np.dtype[Any]) -> list[str]:
    return list(features.names or ())


@inlined
def as_matrix(records: Array) -> Array:
    """View records of features as a matrix, with a row for each record."""
    return records.view(np.float32).reshape(len(records), -1)


@inlined
def scaled(count: int) -> float:
    """Return log1p of a count, a distance or a time, scaled to be about 1."""
    return _LOG[min(count, len(_LOG) - 1)]  # type: ignore[no-any-return]


@inlined
def nearness(distance: int) -> float:
    """Return about 1 for a distance of 1 and less further back. Distance 0 means never: it is 0."""
    return 1.17 - scaled(distance) * 0.75 if distance else 0.0


@inlined
def seconds_between(earlier: Any, later: Any) -> int:
    return 60 * int(later.minute - earlier.minute) + int(later.second) - int(earlier.second)


@inlined
def own_last(rows: Array, index: int, first: int) -> int:
    """Return the index of this speaker's previous message, or -1 if there is none from `first`."""
    earlier = index - rows[index].since_own_last
    return earlier if first <= earlier < index else -1
