"""Runs the daemon in a thread of the test's process, which starts far sooner than a new one."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from structlog.testing import capture_logs

from unbraid.daemon.main import serve


@contextmanager
def running(table, model, store, max_wait=None):
    """Serve one connector's settings. This yields a function that lists the logs of an event."""
    stop, loop = asyncio.Event(), asyncio.new_event_loop()
    deadline = model.deadline.override(None, max_wait)

    def work():
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(serve([table.connector()], model, deadline, store, stop))

    with capture_logs() as logs, ThreadPoolExecutor(1) as pool:
        serving = pool.submit(work)
        try:
            yield lambda event: [each for each in logs if each["event"] == event]
        finally:
            if not serving.done():
                loop.call_soon_threadsafe(stop.set)
            serving.result()
