"""From stored messages to stored links."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress
from time import monotonic
from typing import Any

import structlog

from unbraid.connectors.contract import Connector
from unbraid.core.deadline import Deadline
from unbraid.core.delivery import Claim
from unbraid.core.errors import InputError
from unbraid.core.message import Assignment, ChannelKey, Stage
from unbraid.core.scorer import Scorer, SlowScorer
from unbraid.daemon.inbox import Inbox
from unbraid.daemon.metrics import QUEUE, FallbackReport
from unbraid.daemon.retrying import until_stored
from unbraid.runtime.engine import Engine
from unbraid.storage.lease import LeaseLostError, ShardLease, StaleChannelsError

_BATCH = 500
_TICK = 0.25
#: How often it looks for a slow scorer's answers.
_POLL = 0.01
_VERIFY_EVERY = 2.0
#: A channel leaves memory after between one and two of these, in seconds, with no message.
IDLE = 600.0

log = structlog.get_logger()


class Decider:
    """Works in rounds, each off the event loop and each one commit."""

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
        self._due: list[ChannelKey] = []  # found by the last tick, for the next round
        self._between_rounds = asyncio.Lock()
        self._next_verify = 0.0
        self._stopping = False
        if isinstance(scorer, SlowScorer):
            QUEUE.labels("guessed").set_function(self._backlog)

    async def run(self, inbox: Inbox) -> None:
        """Ends after `stop`, once no stored message is without a link."""
        last_tick = last_sweep = monotonic()
        busy = True
        while True:
            last_chance = self._stopping
            inbox.stored.clear()
            now = monotonic()
            if now - last_tick >= _TICK and not busy and not last_chance:
                self._count_silence(min(now - last_tick, 4 * _TICK), inbox)
                last_tick = now
            if now - last_sweep >= IDLE and self._engine:
                self._engine.evict_unused()
                last_sweep = now
            while inbox.edited and self._engine:  # to be read again, as after a restart
                self._engine.evict(inbox.edited.pop())
            newcomers = await self._round()
            busy = len(newcomers) == _BATCH
            inbox.decided([each.message for each in newcomers], busy)
            self._on_decided(newcomers)
            if last_chance and not busy:
                self._drop_engine()
                self._fallbacks.log(at_once=True)
                return
            self._fallbacks.log()
            if not busy and not self._stopping:
                with suppress(TimeoutError):
                    async with asyncio.timeout(_POLL if self._backlog() else _TICK):
                        await inbox.stored.wait()

    def stop(self) -> None:
        self._stopping = True

    @until_stored
    async def claim(self, claim: Claim) -> None:
        async with self._between_rounds:
            self._forget(claim.origin)
            # If we are cancelled, the thread goes on, and no round may start under it.
            claiming = asyncio.ensure_future(asyncio.to_thread(self._lease.claim, claim))
            try:
                await asyncio.shield(claiming)
            finally:
                await asyncio.wait([claiming])

    async def release(self, origin: str) -> None:
        async with self._between_rounds:
            self._forget(origin)

    def _forget(self, origin: str) -> None:
        """Another daemon may write to its channels from now on, so what we know of them is void."""
        self._lease.release(origin)
        self._drop_engine()
        self._silence = {key: s for key, s in self._silence.items() if key.origin != origin}

    def _backlog(self) -> int:
        engine = self._engine
        return engine.backlog if engine else 0

    def _drop_engine(self) -> None:
        if self._engine:
            self._engine.close()
        self._engine = None

    def _count_silence(self, seconds: float, inbox: Inbox) -> None:
        """The wall clock counts only where we would have heard anything that was said."""
        due_in = self._engine.due_in() if self._engine else {}
        silence = self._silence = {key: s for key, s in self._silence.items() if key in due_in}
        for key in due_in:
            if self._connectors[key.origin].is_listening(key.channel) and not inbox.holds(key):
                # From 0, as some of this tick passed before the channel's last message.
                silence[key] = silence.get(key, -seconds) + seconds
        # After a restart all may fall due at once, and each has to be rebuilt.
        self._due = [key for key, s in silence.items() if s >= due_in[key]][:_BATCH]

    @until_stored
    async def _round(self) -> list[Assignment]:
        async with self._between_rounds:
            try:
                return await asyncio.to_thread(self._decide)
            except LeaseLostError as deposed:
                for origin in deposed.origins:
                    if not self._connectors[origin].is_shared:
                        raise InputError(f"{origin}: another daemon has taken it over") from None
                    log.warning("deposed", origin=origin)
                    self._forget(origin)
                return []

    def _decide(self) -> list[Assignment]:
        # If this round fails, the next one starts again from what is stored.
        engine, self._engine = self._engine or self._restart(), None
        try:
            newcomers = self._link(engine)
        except StaleChannelsError:  # from a save in the middle of a job, which cannot go on
            engine.close()
            return self._decide()
        except BaseException:
            engine.close()
            raise
        self._engine = engine
        return newcomers

    def _link(self, engine: Engine) -> list[Assignment]:
        messages = self._lease.undecided(_BATCH)
        for message in messages:
            self._silence.pop(message.key, None)
        engine.add(messages)
        due, self._due = self._due, []
        for key in due if len(messages) < _BATCH else ():  # or its next message may be unread
            if key in self._silence:
                engine.expire(key, self._silence[key])
        engine.poll()
        newcomers = [link for each in messages if (link := engine.find(each.key, each.id))]
        try:
            if not engine.unsaved and monotonic() >= self._next_verify:  # saving verifies too
                self._next_verify = monotonic() + _VERIFY_EVERY
                self._lease.verify()
            engine.save()
        except StaleChannelsError as amended:
            for key in amended.keys:
                engine.discard(key)
                engine.add(self._lease.undecided(None, Stage.GUESSED, key))
            engine.save()
            # The next round links theirs again.
            return [each for each in newcomers if each.message.key not in amended.keys]
        return newcomers

    def _restart(self) -> Engine:
        on_answer = self._fallbacks.count
        engine = Engine(
            self._scorer, self._deadline, self._lease, self._timeout, on_answer=on_answer
        )
        for key, waited in self._lease.start_afresh().items():
            engine.set_due(key, self._deadline.max_wait - waited)
        engine.add(self._lease.undecided(None, Stage.GUESSED))
        return engine
