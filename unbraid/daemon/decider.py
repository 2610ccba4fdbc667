"""The decider reads stored messages, links them with the engine, and stores the links."""

import asyncio
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from time import monotonic
from typing import Any

import structlog

from unbraid.connectors.contract import Connector
from unbraid.core.deadline import Deadline
from unbraid.core.delivery import Claim
from unbraid.core.errors import InputError, StorageError
from unbraid.core.message import Assignment, ChannelKey, Stage
from unbraid.core.scorer import Scorer, SlowScorer
from unbraid.daemon.inbox import Inbox
from unbraid.daemon.metrics import QUEUE, FallbackReport
from unbraid.daemon.own_thread import OwnThread
from unbraid.daemon.retrying import retry_storage
from unbraid.runtime.engine import Engine
from unbraid.storage.lease import LeaseLostError, ShardLease, StaleChannelsError

#: A commit has a fixed cost for each of its channels, so a daemon that is behind takes many
#: messages at once. With more than this, a round would hold up a rebalance or a shutdown.
_BATCH = 1000
#: The seconds between counts of silence, polls of a slow scorer, and checks of an unused lease.
_TICK, _POLL, _VERIFY_EVERY = 0.25, 0.01, 2.0
#: For this many seconds after a large batch, more are expected, and the backlog of threads waits.
_BUSY_FOR = 1.0
#: A channel leaves memory when it has had no message for one to two times this many seconds.
IDLE = 600.0
#: It also leaves once this many messages have gone to other channels. With a lower number, 10,000
#: channels that speak in turn would push each other out.
_IDLE_AFTER = 500_000

log = structlog.get_logger()


class Decider:
    """Works in rounds. A round links one batch in a worker thread, and commits the links."""

    def __init__(
        self,
        scorer: Scorer[Any],
        deadline: Deadline,
        lease: ShardLease,
        connectors: Mapping[str, Connector],
        on_decided: Callable[[list[Assignment]], None],
        timeout: float | None,
    ) -> None:
        self._scorer = scorer
        self._deadline = deadline
        self._timeout = timeout or (scorer.timeout if isinstance(scorer, SlowScorer) else None)
        self._fallbacks = FallbackReport()
        self._lease = lease
        self._connectors = connectors
        self._on_decided = on_decided
        self._engine: Engine | None = None
        self._silence: dict[ChannelKey, float] = {}
        self._due: list[ChannelKey] = []  # The next round calls `expire` for these.
        # The next round evicts these, and if need be the idle channels. An eviction may write.
        self._edited: set[ChannelKey] = set()
        self._must_sweep = False
        self._between_rounds = asyncio.Lock()
        self._thread = OwnThread()
        self._next_verify = self._busy_until = 0.0
        self._stopping = False
        #: Whether more messages may be waiting: before the first round, and after a full batch.
        self.is_behind = True
        if isinstance(scorer, SlowScorer):
            QUEUE.labels("guessed").set_function(self._queued)

    async def run(self, inbox: Inbox) -> None:
        """Run rounds until `stop` has been called and every stored message has a link."""
        last_tick = last_sweep = monotonic()
        while True:
            was_stopping = self._stopping
            inbox.stored.clear()
            async with self._between_rounds:
                now = monotonic()
                if now - last_tick >= _TICK and not self.is_behind and not was_stopping:
                    self._count_silence(min(now - last_tick, 4 * _TICK), inbox)
                    last_tick = now
                if now - last_sweep >= IDLE:
                    self._must_sweep, last_sweep = True, now
                while inbox.edited:
                    self._edited.add(inbox.edited.pop())
            first_links = await self._round()
            inbox.decided([each.message for each in first_links], self.is_behind)
            self._on_decided(first_links)
            if was_stopping and not self.is_behind:
                async with self._between_rounds:
                    self._drop_engine()
                self._fallbacks.log(at_once=True)
                return
            self._fallbacks.log()
            if not self.is_behind and not self._stopping:
                with suppress(TimeoutError):
                    async with asyncio.timeout(_POLL if self._queued() else _TICK):
                        await inbox.stored.wait()

    def stop(self) -> None:
        self._stopping = True

    @retry_storage
    async def claim(self, claim: Claim) -> None:
        await self._change_shards(lambda: self._claim(claim))

    async def release(self, origin: str, keeping: Collection[str] = ()) -> None:
        with suppress(StorageError):  # The whole engine is then dropped, which is enough.
            await self._change_shards(lambda: self._release(origin, keeping))

    async def _change_shards(self, change: Callable[[], None]) -> None:
        def apply() -> None:
            try:
                change()
            except BaseException:
                self._drop_engine()
                raise

        async with self._between_rounds:
            # Cancelling this task does not stop the thread, so hold the lock until the thread ends.
            changing = asyncio.ensure_future(asyncio.to_thread(apply))
            try:
                await asyncio.shield(changing)
            finally:
                await asyncio.wait([changing])

    def _claim(self, claim: Claim) -> None:
        kept = self._keep_only(claim.origin, self._lease.claim(claim))
        if self._engine:
            self._take_up(self._engine, lambda key: key.origin == claim.origin and key not in kept)

    def _release(self, origin: str, keeping: Collection[str] = ()) -> None:
        self._lease.release(origin, keeping)
        self._keep_only(origin, keeping)

    def _keep_only(self, origin: str, shards: Collection[str]) -> set[ChannelKey]:
        """Drop what is known of an origin's other shards, which another daemon may write to."""
        kept = self._lease.channels_of(origin, shards) if shards else set()
        known = self._engine.channels() if self._engine else set()
        lost = {key for key in known | self._silence.keys() if key.origin == origin} - kept
        self._silence = {key: s for key, s in self._silence.items() if key not in lost}
        self._lease.drop(lost)
        if engine := self._engine:
            for key in lost:
                engine.give_up(key)
        return kept

    def _queued(self) -> int:
        engine = self._engine
        return engine.queued if engine else 0

    def _drop_engine(self) -> None:
        if self._engine:
            self._engine.close()
        self._engine = None

    def _count_silence(self, seconds: float, inbox: Inbox) -> None:
        """Add to each channel's silence, but only if its connector would have heard a message."""
        due_in = self._engine.due_in() if self._engine else {}
        silence = self._silence = {key: s for key, s in self._silence.items() if key in due_in}
        for key in due_in:
            if self._connectors[key.origin].is_listening(key.channel) and not inbox.has_queued(key):
                # The first tick counts as 0, since part of it passed before the last message.
                silence[key] = silence.get(key, -seconds) + seconds
        # After a restart every channel may be due and need rebuilding, so take one batch at a time.
        self._due = [key for key, s in silence.items() if s >= due_in[key]][:_BATCH]

    @retry_storage
    async def _round(self) -> list[Assignment]:
        async with self._between_rounds:
            try:
                return await self._thread.run(self._decide)
            except LeaseLostError as lost:
                for origin in lost.origins:
                    if not self._connectors[origin].is_shared:
                        raise InputError(f"{origin}: another daemon has taken it over") from None
                    log.warning("deposed", origin=origin)
                    self._release(origin)
                return []

    def _decide(self) -> list[Assignment]:
        engine = self._engine or self._restart()
        self._engine = None  # If this round fails, the next one starts again from what is stored.
        try:
            first_links = self._link(engine)
        except StaleChannelsError:  # A save in the middle of a job failed, so start again.
            engine.close()
            return self._decide()
        except BaseException:
            engine.close()
            raise
        self._engine = engine
        return first_links

    def _link(self, engine: Engine) -> list[Assignment]:
        while self._edited:  # The engine will read the new text.
            engine.evict(self._edited.pop())
        if self._must_sweep:
            self._must_sweep = False
            engine.evict_unused()
        messages = self._lease.undecided(_BATCH)
        self.is_behind = len(messages) == _BATCH
        if not messages or self._stopping:
            self._lease.raise_latest()
        if len(messages) > _BATCH // 2:
            self._busy_until = monotonic() + _BUSY_FOR
        self._lease.pacer.is_busy = monotonic() < self._busy_until
        for message in messages:
            self._silence.pop(message.key, None)
        engine.add(messages)
        due, self._due = self._due, []
        for key in due:  # After a full batch, a silent channel may still have an unread message.
            if not self.is_behind and key in self._silence:
                engine.expire(key, self._silence[key])
        engine.poll()
        first_links = [link for each in messages if (link := engine.find(each.key, each.id))]
        try:
            if not engine.unsaved and monotonic() >= self._next_verify:  # `save` also verifies.
                self._next_verify = monotonic() + _VERIFY_EVERY
                self._lease.verify()
            engine.save()
        except StaleChannelsError as amended:
            for key in amended.keys:
                engine.discard(key)
                engine.add(self._lease.undecided(None, Stage.GUESSED, key))
            engine.save()
            self.is_behind = True  # The next round links the amended channels' messages again.
            return [each for each in first_links if each.message.key not in amended.keys]
        return first_links

    def _restart(self) -> Engine:
        on_answer = self._fallbacks.count
        engine = Engine(
            self._scorer,
            self._deadline,
            self._lease,
            self._timeout,
            on_answer=on_answer,
            idle_after=_IDLE_AFTER,
        )
        self._lease.reset()
        self._take_up(engine, lambda _: True)
        return engine

    def _take_up(self, engine: Engine, is_new: Callable[[ChannelKey], bool]) -> None:
        """Tell the engine of the links that are yet to be made final, in channels new to it."""
        self._lease.find_backlog()
        for key, waited in self._lease.waiting().items():
            if is_new(key):
                engine.set_due(key, self._deadline.max_wait - waited)
        engine.add(each for each in self._lease.undecided(None, Stage.GUESSED) if is_new(each.key))
