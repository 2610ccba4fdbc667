"""The event loop on which connectors run."""

from collections.abc import Coroutine
from typing import Any, TypeVar

T = TypeVar("T")


def run_on_selector_loop(work: Coroutine[Any, Any, T]) -> T:
    """Like `asyncio.run`, whose loop on Windows lacks the `add_reader` that aiomqtt needs."""
    import asyncio

    with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
        return runner.run(work)
