"""Packs the rows of a channel that is not in use into about half of their memory.

It clears the fields that no feature can read any more. Then it takes each row as 32-bit values,
and stores a bit for each, followed by only those values that differ from a blank row's.
"""

import numpy as np

from unbraid.core.buffer import Array
from unbraid.scoring.default.compiled import compiled, inlined
from unbraid.scoring.default.pairs import NEAR
from unbraid.scoring.default.rows import ROW
from unbraid.scoring.default.scales import MAX_MENTIONS, NOBODY, RECENT

_BLANK_ROW = np.zeros(1, ROW)
_BLANK_ROW["addressee"] = _BLANK_ROW["mentioned"] = NOBODY
_BLANK = _BLANK_ROW.view(np.uint32)
_WIDTH, _BITS, _SLOTS = len(_BLANK), 32, 1021


@compiled
def pack_rows(rows: Array, waiting: int) -> Array:
    """Pack rows, of which only the last `waiting` may be scored again. This changes `rows`."""
    _clear_unreachable(rows, len(rows) - waiting)
    values, count = rows.view(np.uint32), 0
    packed = np.empty(2 * len(values) + 1, np.uint32)
    for start in range(0, len(values), _WIDTH):
        for first in range(0, _WIDTH, _BITS):
            mask, bits, count = count, 0, count + 1
            for bit in range(min(_BITS, _WIDTH - first)):
                packed[np.uint64(count)] = value = values[np.uint64(start + first + bit)]
                differs = int(value != _BLANK[np.uint64(first + bit)])
                bits, count = bits | differs << bit, count + differs
            packed[mask] = bits
    return packed[: count + 1]  # `unpack_rows` reads one value past the last.


@compiled
def unpack_rows(packed: Array, rows: Array) -> None:
    values, count = rows.view(np.uint32), 0
    for start in range(0, len(values), _WIDTH):
        for first in range(0, _WIDTH, _BITS):
            bits, count = int(packed[count]), count + 1
            for bit in range(min(_BITS, _WIDTH - first)):  # unsigned indices need no check for < 0
                differs, blank = bits >> bit & 1, int(_BLANK[np.uint64(first + bit)])
                value = blank ^ (blank ^ int(packed[np.uint64(count)])) * differs
                values[np.uint64(start + first + bit)], count = value, count + differs


@inlined
def _clear_unreachable(rows: Array, at: int) -> None:
    """Clear most of each row that cannot be a candidate for message `at` or a later one.

    Far back, a candidate is always its author's latest message, or their latest to one addressee.
    """
    seen, turns = np.full(_SLOTS, -1, np.int64), 0  # A collision only keeps a row for longer.
    for index in range(at - 1, -1, -1):
        row = rows[index]
        if not row.spoken:
            continue
        turns += 1
        author = int(row.speaker) << 32
        pair = author + row.addressee - NOBODY
        if turns > NEAR and at - index > RECENT and seen[pair % _SLOTS] == pair:
            row.meaning[:] = 0
            row.traits[:] = 0
            for slot in range(MAX_MENTIONS):
                row.mentioned[slot], row.mention_kinds[slot] = NOBODY, 0
        seen[author % _SLOTS], seen[pair % _SLOTS] = author, pair
