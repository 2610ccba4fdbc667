"""Keeps a job that needs much memory on one thread.

The C library has a pool of memory for each thread. With `asyncio.to_thread`, such a job would move
from thread to thread, and each pool in turn would grow to the job's peak.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, TypeVarTuple

_T = TypeVar("_T")
_Arguments = TypeVarTuple("_Arguments")


class OwnThread:
    def __init__(self) -> None:
        self._executor = ThreadPoolExecutor(1)

    async def run(self, function: Callable[[*_Arguments], _T], *values: *_Arguments) -> _T:
        return await asyncio.get_running_loop().run_in_executor(self._executor, function, *values)
