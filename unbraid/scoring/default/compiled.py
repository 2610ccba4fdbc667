"""Decorators for the functions that Numba compiles, and the choice of when to compile them.

Compiling takes about half a minute, once for each machine, and the result is cached on disk. So
that a first run need not wait for it, the same functions can run as plain Python meanwhile.
"""

import gc
import os
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from pathlib import Path
from threading import Thread, get_ident, main_thread
from time import monotonic
from types import FunctionType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import caching, event, runtime

from unbraid.scoring.default.records import with_attributes

_Function = TypeVar("_Function", bound=Callable[..., Any])
#: The compiler may fuse a * b + c and reorder sums, and it divides by zero as NumPy does.
_OPTIONS = {"error_model": "numpy", "fastmath": {"contract", "reassoc"}, "no_cfunc_wrapper": True}
#: Numba renews a function's cache only when that function's file changes, although it inlines code
#: from other files. It caches by name, so each name ends in a checksum of this whole folder.
_SOURCES = zlib.crc32(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py")))))
#: Compiling starts after this many seconds in plain Python, so a short log never triggers it.
START_AFTER = 1.0


class FirstRun:
    """Decides whether to compile or to interpret a function whose machine code is not cached."""

    def __init__(self) -> None:
        #: Whether a caller may run plain Python instead of waiting for the compiler.
        self.may_interpret = False
        self.on_compile: Callable[[], None] = lambda: None
        self._threads: dict[Any, Thread] = {}
        self._started, self._spent = monotonic(), 0.0
        self._is_forking = False

    def is_ready(self, machine_code: Any, arguments: tuple[Any, ...]) -> bool:
        has_begun = any(each.ident for each in self._threads.values())
        if machine_code not in self._threads:
            signature = tuple(map(numba.typeof, arguments))
            if not has_begun:  # Only read the cache, which needs the compiler's lock to be free.
                _compile(machine_code, signature, give_up=lambda: True)
            job = machine_code, signature, lambda: self._is_forking or not main_thread().is_alive()
            self._threads[machine_code] = Thread(target=_compile, args=job)
        # Plain Python is hundreds of times slower, so a busy caller is better off waiting.
        must_wait = not self.may_interpret or self._spent > 3 + (monotonic() - self._started) / 2
        thread = self._threads[machine_code]
        if not machine_code.signatures and (must_wait or self._spent >= START_AFTER):
            if not has_begun:
                self.on_compile()
            if not thread.ident:
                thread.start()
            thread.join(None if must_wait else 0)
        return must_wait or bool(machine_code.signatures)

    def interpret(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        start = monotonic()
        with np.errstate(all="ignore"):  # Hashes are meant to overflow.
            result = _build(function, False)(*map(with_attributes, arguments))
        self._spent += monotonic() - start
        return result

    def stop_compiling(self) -> None:
        """A forked process would inherit the compiler's lock with no thread to release it."""
        self._is_forking = True
        for thread in filter(Thread.is_alive, self._threads.values()):
            thread.join()
        self._threads, self._is_forking = {}, False


first_run = FirstRun()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=first_run.stop_compiling)


def compiled(function: _Function) -> _Function:
    """Decorate a function that Python calls. It runs as machine code as soon as that is ready."""
    machine_code = None

    @wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal machine_code
        if machine_code is None:
            if not first_run.is_ready(_build(call, True), arguments):
                return first_run.interpret(call, arguments)
            machine_code = _build(call, True)
        return machine_code(*arguments)

    vars(call).update(source=function, in_python=None)
    return cast("_Function", call)


class DirectCall:
    """Calls a `compiled` function whose arguments always have the types of its first call's.

    Numba then need not look at their types, which takes a microsecond for each call.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self.call: Callable[..., Any] = self._call_and_look_up

    def __reduce__(self) -> tuple[Any, ...]:
        return DirectCall, (self._function,)  # Machine code cannot be sent to a worker.

    def _call_and_look_up(self, *arguments: Any) -> Any:
        result = self._function(*arguments)
        if hasattr(self._function, "source") and (ready := _build(self._function, True).overloads):
            found = ready.get(tuple(map(numba.typeof, arguments)))
            self.call = found.entry_point if found else self._function
        return result


def inlined(function: _Function, in_python: _Function | None = None) -> _Function:
    """Decorate a function that is inlined where compiled code calls it. Python can call it too.

    `in_python` replaces the function in plain Python, if its loops would be too slow there.
    """
    vars(function).update(source=function, in_python=in_python)
    return function


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    """Loads machine code without importing the whole compiler, which takes half a second."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        runtime.rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


@cache
def _build(function: Any, as_machine_code: bool) -> Any:
    """Copy a decorated function and its callees, as all machine code or all plain Python."""
    code, scope = function.source.__code__, dict(function.source.__globals__)
    for name in filter(scope.__contains__, code.co_names):
        if hasattr(scope[name], "in_python"):
            scope[name] = _build(scope[name], as_machine_code)
        elif not as_machine_code:
            scope[name] = with_attributes(scope[name])
    copy = FunctionType(code, scope)
    if not as_machine_code:
        return function.in_python or copy
    if function is function.source:
        return numba.njit(copy, **_OPTIONS, no_cpython_wrapper=True, forceinline=True)
    copy.__qualname__ += f"_{_SOURCES:x}"
    machine_code = numba.njit(copy, **_OPTIONS)
    with suppress(RuntimeError):  # Neither the package's folder nor the user's can be written to.
        machine_code._cache = _Cache(copy)
    return machine_code


def _compile(machine_code: Any, signature: tuple[Any, ...], give_up: Callable[[], bool]) -> None:
    """Load or compile a function. It stops if `give_up` returns True before a compiler pass."""
    thread = get_ident()

    class Listener(event.Listener):  # type: ignore[misc]
        def on_start(self, _: object) -> None:
            if get_ident() == thread and give_up():
                raise SystemExit

        def on_end(self, _: object) -> None:
            gc.collect(0)  # Compiling leaves many cycles, and the command line seldom collects.

    with suppress(SystemExit), event.install_listener("numba:run_pass", Listener()):
        machine_code.compile(signature)
