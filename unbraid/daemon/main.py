"""Starts the daemon's parts, and stops them in order: connectors, inbox, decider, backlog."""

import asyncio
import signal
from collections.abc import Callable, Coroutine, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import structlog

from unbraid.config.threads import ThreadSettings
from unbraid.connectors.contract import Connector, Daemon
from unbraid.connectors.http import HttpConnector
from unbraid.core.deadline import Deadline
from unbraid.core.errors import StorageError
from unbraid.core.message import Assignment
from unbraid.core.scorer import Scorer
from unbraid.daemon.announcer import Announcer
from unbraid.daemon.bot import Bot
from unbraid.daemon.catching_up import keep_up
from unbraid.daemon.decider import Decider
from unbraid.daemon.forgetting import Forgetter
from unbraid.daemon.inbox import Inbox
from unbraid.daemon.indexing import keep_indexed
from unbraid.daemon.retrying import retry_storage, retry_unreachable
from unbraid.daemon.services import EventOutbox, OriginChat, OriginShards
from unbraid.daemon.settings import Settings
from unbraid.daemon.supervisor import supervise
from unbraid.daemon.webhook import Webhook
from unbraid.storage.derived.filling import OnProgress
from unbraid.storage.lease import ShardLease
from unbraid.storage.store import Store
from unbraid.threads.queries import Threads

if TYPE_CHECKING:
    from unbraid.web.server import WebServer

#: At shutdown, storing gets this many seconds, and then so does linking, which can be resumed.
#: The backlog of threads then gets half as many.
_GRACE = 10.0
_CHECKPOINT_EVERY = 0.5

_T = TypeVar("_T")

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
    settings = settings or Settings.model_construct(threads=ThreadSettings(encoder="none"))
    inbox, lease, forgetter = Inbox(store), ShardLease(store), Forgetter(store, settings.llm)
    threads, by_origin = Threads(store, settings.threads), {c.origin: c for c in connectors}
    bot = Bot(store, threads, forgetter, settings.threads.offer_answers)
    webhook = settings.webhook and Webhook(settings.webhook)
    decider = Decider(scorer, deadline, lease, by_origin, on_decided, settings.decoding.timeout)
    sources, outboxes = [], [EventOutbox(threads, lease)] if webhook else []
    for origin, connector in by_origin.items():
        shards = OriginShards(origin, decider, lease, EventOutbox(threads, lease, origin))
        outboxes += [shards.event_outbox] if connector.publishes_events else []
        daemon = Daemon(inbox, bot.answer, OriginChat(origin, store), shards, shards)
        sources.append(asyncio.create_task(supervise(connector, daemon)))
    if web:  # The API also takes messages, so it stops with the connectors.
        submit = (each.submit for each in connectors if isinstance(each, HttpConnector))
        sources.append(asyncio.create_task(web.run(store, threads, next(submit, None))))
    storing = asyncio.create_task(inbox.run())
    deciding = asyncio.create_task(decider.run(inbox))
    catching_up = asyncio.create_task(keep_up(lease.pacer, all_linked := asyncio.Event()))
    tasks = [*sources, storing, deciding, catching_up, asyncio.create_task(stop.wait())]
    destinations = {outbox.origin: outbox.destination for outbox in outboxes}
    announcer = Announcer(threads, lease, settings.threads, destinations)
    jobs = [announcer.run(bot.consider_offer), bot.make_offers(by_origin)]
    jobs.append(keep_indexed(threads.finder, must_wait=lambda: decider.is_behind))
    if store.database.file:
        jobs.append(_keep_log_short(store))
    if webhook:
        jobs.append(webhook.run(outboxes[0]))
    if days := settings.privacy.retention_days:
        jobs.append(forgetter.enforce_retention(days))
    tasks += map(asyncio.create_task, jobs)
    log.info("started", lookahead=deadline.lookahead, max_wait=deadline.max_wait)
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        log.info("stopping")
        await _cancel(sources)
        tasks.append(drained := asyncio.create_task(inbox.drained()))
        await asyncio.wait([drained, storing], timeout=_GRACE, return_when=asyncio.FIRST_COMPLETED)
        decider.stop()
        await asyncio.wait([deciding], timeout=_GRACE if drained.done() else 0)
        all_linked.set()
        await asyncio.wait([catching_up], timeout=_GRACE / 2 if deciding.done() else 0)
    finally:
        await _cancel(tasks)
    for task in tasks:
        if not task.cancelled():
            task.result()
    if lost := inbox.would_lose:
        raise StorageError(f"the database is unavailable, so {lost} message(s) were not stored")
    log.info("stopped")


@retry_unreachable
async def open_store(location: str, on_progress: OnProgress = lambda *_: None) -> Store:
    """Wait for a database server that is down, as it may be while a machine starts."""
    return await asyncio.to_thread(Store, location, True, on_progress, catch_up=False)


async def run_until(stop: asyncio.Event, job: Coroutine[Any, Any, _T]) -> _T | None:
    """Return the job's result, or cancel it and return None if `stop` is set first."""
    running = asyncio.create_task(job)
    tasks: list[asyncio.Task[Any]] = [running, asyncio.create_task(stop.wait())]
    await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    await _cancel(tasks)
    return None if running.cancelled() else running.result()


def stop_on_signals() -> asyncio.Event:
    stop, loop = asyncio.Event(), asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
    return stop


@retry_storage
async def _keep_log_short(store: Store) -> None:
    while True:
        await asyncio.sleep(_CHECKPOINT_EVERY)
        await asyncio.to_thread(store.database.copy_log)


async def _cancel(tasks: Sequence[asyncio.Task[Any]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
