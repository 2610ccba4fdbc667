"""From stored messages to stored links."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress
from time import monotonic
from typing import Any

from unbraid.connectors.contract import Connector
from unbraid.core.deadline import Deadline
from unbraid.core.message import Assignment, ChannelKey
from unbraid.core.scorer import Scorer
from unbraid.daemon.inbox import Inbox
from unbraid.daemon.retrying import until_stored
from unbraid.driver import Driver
from unbraid.storage.store import Store

_BATCH = 500
_TICK = 0.25


class Decider:
    """Works in rounds, each off the event loop and each one commit."""

    def __init__(
        self,
        scorer: Scorer[Any],
        deadline: Deadline,
        store: Store,
        connectors: Mapping[str, Connector],
        on_decided: Callable[[list[Assignment]], None],
    ) -> None:
        self._scorer = scorer
        self._deadline = deadline
        self._store = store
        self._connectors = connectors
        self._on_decided = on_decided
        self._driver: Driver | None = None
        self._silence: dict[ChannelKey, float] = {}
        self._stopping = False

    async def run(self, inbox: Inbox) -> None:
        """Ends after `stop`, once no stored message is without a link."""
        last_tick, busy = monotonic(), True
        while True:
            last_chance = self._stopping
            inbox.stored.clear()
            now = monotonic()
            if now - last_tick >= _TICK and not busy and not last_chance:
                self._count_silence(min(now - last_tick, 4 * _TICK), inbox)
                last_tick = now
            busy = await self._round() == _BATCH
            if last_chance and not busy:
                return
            if not busy and not self._stopping:
                with suppress(TimeoutError):
                    async with asyncio.timeout(_TICK):
                        await inbox.stored.wait()

    def stop(self) -> None:
        self._stopping = True

    def _count_silence(self, seconds: float, inbox: Inbox) -> None:
        """The wall clock counts only where we would have heard anything that was said."""
        for key in self._driver.patience if self._driver else ():
            if self._connectors[key.origin].is_listening(key.channel) and not inbox.holds(key):
                # From 0, as some of this tick passed before the channel's last message.
                self._silence[key] = self._silence.get(key, -seconds) + seconds

    @until_stored
    async def _round(self) -> int:
        return await asyncio.to_thread(self._decide)

    def _decide(self) -> int:
        # If this round fails, the next one starts again from what is stored.
        driver, self._driver = self._driver or self._restart(), None
        newcomers = []
        for message in self._store.undecided(self._connectors.keys(), _BATCH):
            self._silence.pop(message.key, None)
            newcomers.append(driver.receive(message)[-1])
        for key, silence in list(self._silence.items()) if len(newcomers) < _BATCH else ():
            if key not in driver.patience:
                del self._silence[key]
            elif silence >= driver.patience[key]:
                driver.expire(key, silence)
        driver.save()
        self._driver = driver
        self._on_decided(newcomers)
        return len(newcomers)

    def _restart(self) -> Driver:
        driver = Driver(self._scorer, self._deadline, self._store)
        for key in self._store.waiting_channels(self._connectors.keys()):
            driver.expire(key, 0.0)  # so that its wait can end even if nobody speaks again
        return driver
