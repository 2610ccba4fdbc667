"""Works off the backlog of threads and questions, whenever links leave time for it."""

import asyncio
from time import monotonic

from unbraid.daemon.metrics import BACKLOG
from unbraid.daemon.own_thread import OwnThread
from unbraid.daemon.retrying import retry_storage
from unbraid.storage.derived.pacing import Pacer

_POLL = 0.02
#: Most of the cost of a turn with fewer messages than this is fixed. While messages arrive, a
#: rest follows such a turn, so that the next ones have more to take.
_FEW = 100
#: The rests are shortened so that, over one turn of every channel, they take this long at most.
_MAX_RESTS = 2.0


async def keep_up(pacer: Pacer, stop: asyncio.Event) -> None:
    """Run until `stop` is set and nothing lags."""
    BACKLOG.set_function(lambda: len(pacer.lagging))
    thread = OwnThread()
    while pacer.lagging or not stop.is_set():
        if not pacer.lagging or (pacer.is_busy and not stop.is_set()):
            await asyncio.sleep(_POLL)
            continue
        started = monotonic()
        if await _take_turn(pacer, thread) < _FEW and not pacer.is_quiet:
            longest = _MAX_RESTS / (len(pacer.lagging) + 1)
            await asyncio.sleep(min(4 * (monotonic() - started), longest))


@retry_storage
async def _take_turn(pacer: Pacer, thread: OwnThread) -> int:
    return await thread.run(pacer.take_turn)
