"""What the compiled code shares: its decorators, horizons, kinds of mention and scales."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np

from unbraid.core.tape import Records

#: No feature looks further back than this, so a channel can be rebuilt from its latest rows.
HORIZON = 255
#: Words and threads are compared over this many messages.
RECENT = 100

MAX_MENTIONS = 4
NOBODY = -1
#: The kinds of mention, best first: an exact nick that leads the line or ends a !command; one
#: elsewhere; a prefix or a slip of the finger; and a nick that is also a common word.
LEADING, INLINE, FUZZY, COMMON = 1, 2, 3, 4

_Function = TypeVar("_Function", bound=Callable[..., Any])
_LOG = (np.log1p(np.arange(4096)) / 4).astype(np.float32)
#: It may fuse a * b + c and add in any order, and divides by zero as NumPy does.
_OPTIONS = {"cache": True, "error_model": "numpy", "fastmath": {"contract", "reassoc"}}
#: Numba renews a function's cache only when its own file changes, though it takes in code from the
#: others. So its name, by which it is cached, carries a checksum of them all.
_SOURCES = zlib.crc32(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py")))))


def compiled(function: _Function) -> _Function:
    """For Python to call. It is compiled on first use, and the machine code is kept on disk."""
    function.__qualname__ += f"_{_SOURCES:x}"
    return cast("_Function", numba.njit(**_OPTIONS, no_cfunc_wrapper=True)(function))


def inner(function: _Function) -> _Function:
    """For compiled code to call, which takes it in whole."""
    options = _OPTIONS | {"cache": False, "no_cfunc_wrapper": True, "no_cpython_wrapper": True}
    return cast("_Function", numba.njit(**options, forceinline=True)(function))


def named(words: str) -> np.dtype[Any]:
    """A record of features. Code fills it by name; the networks read it as a row of floats."""
    return np.dtype([(name, np.float32) for name in words.split()])


def names(features: np.dtype[Any]) -> list[str]:
    return list(features.names or ())


@numba.extending.register_jitable  # type: ignore[untyped-decorator]
def as_matrix(records: Records) -> Records:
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
def own_last(rows: Records, index: int, first: int) -> int:
    """Where the speaker at `index` last spoke before it; -1 if that is not from `first` on."""
    earlier = index - rows[index].since_own_last
    return earlier if first <= earlier < index else -1
