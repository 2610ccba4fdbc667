"""The daemon: its parts, and the order in which they stop."""

import asyncio
import signal
from collections.abc import Callable, Coroutine, Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import structlog

from unbraid.config.settings import Settings
from unbraid.connectors.contract import Connector
from unbraid.connectors.posted import PostedConnector
from unbraid.core.deadline import Deadline
from unbraid.core.errors import StorageError, UnreachableError
from unbraid.core.message import Assignment
from unbraid.core.scorer import Scorer
from unbraid.daemon.bot import Bot
from unbraid.daemon.decider import Decider
from unbraid.daemon.forgetting import Forgetter
from unbraid.daemon.inbox import Inbox
from unbraid.daemon.port import Port
from unbraid.daemon.supervisor import supervise
from unbraid.storage.store import Store
from unbraid.storage.tenure import Tenure

if TYPE_CHECKING:
    from unbraid.web.server import WebServer

#: At shutdown, how long storing may take; and then deciding, which the next start can finish.
_GRACE = 10.0
_REOPEN = 2.0

log = structlog.get_logger()


async def serve(
    connectors: Sequence[Connector],
    scorer: Scorer[Any],
    deadline: Deadline,
    store: Store,
    stop: asyncio.Event,
    on_decided: Callable[[list[Assignment]], None] = lambda _: None,
    settings: Settings | None = None,
    web: "WebServer | None" = None,
) -> None:
    """Run until `stop` is set or a part fails. `on_decided` gets each message's first link."""
    settings = settings or Settings.model_construct()
    inbox, tenure, forgetter = Inbox(store), Tenure(store), Forgetter(store, settings.llm)
    bot = Bot(store, settings.threads, forgetter)
    by_origin = {each.origin: each for each in connectors}
    decider = Decider(scorer, deadline, tenure, by_origin, on_decided, settings.decoding.timeout)
    sources = [
        asyncio.create_task(supervise(each, Port(each.origin, inbox, decider, store, tenure, bot)))
        for each in connectors
    ]
    if web:  # it stops with the sources, as it is one
        posted = (each.post for each in connectors if isinstance(each, PostedConnector))
        sources.append(asyncio.create_task(web.run(store, settings.threads, next(posted, None))))
    storing = asyncio.create_task(inbox.run())
    deciding = asyncio.create_task(decider.run(inbox))
    tasks = [*sources, storing, deciding, asyncio.create_task(stop.wait())]
    if days := settings.privacy.retention_days:
        tasks.append(asyncio.create_task(forgetter.keep_expiring(days)))
    log.info("started", lookahead=deadline.lookahead, max_wait=deadline.max_wait)
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        log.info("stopping")
        await _cancel(sources)
        tasks.append(drained := asyncio.create_task(inbox.drained()))
        await asyncio.wait([drained, storing], timeout=_GRACE, return_when=asyncio.FIRST_COMPLETED)
        decider.stop()
        await asyncio.wait([deciding], timeout=_GRACE if drained.done() else 0)
    finally:
        await _cancel(tasks)
    for task in tasks:
        if not task.cancelled():
            task.result()
    if lost := inbox.irreplaceable:
        raise StorageError(f"storage is away, so {lost} message(s) were not stored")
    log.info("stopped")


async def open_store(location: str, stop: asyncio.Event) -> Store | None:
    """Waits for a server that is down, as when a machine starts. None if told to stop first."""
    while not stop.is_set():
        try:
            return await asyncio.to_thread(Store, location)
        except UnreachableError as error:
            log.warning("storage is away", reason=str(error), retry_in=_REOPEN)
        with suppress(TimeoutError):
            await asyncio.wait_for(stop.wait(), _REOPEN)
    return None


async def run_until(stop: asyncio.Event, job: Coroutine[Any, Any, None]) -> None:
    tasks = [running := asyncio.create_task(job), asyncio.create_task(stop.wait())]
    await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    await _cancel(tasks)
    if not running.cancelled():
        running.result()


def stop_on_signals() -> asyncio.Event:
    stop, loop = asyncio.Event(), asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
    return stop


async def _cancel(tasks: Iterable[asyncio.Task[Any]]) -> None:
    tasks = list(tasks)
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
