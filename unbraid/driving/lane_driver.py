"""The driver for a slow scorer."""

import math
from typing import Any

from unbraid.core.deadline import Deadline
from unbraid.core.message import Assignment, ChannelKey
from unbraid.core.scorer import Scorer, Steps
from unbraid.driving.driver import Archive, Driver
from unbraid.driving.lanes import Job, Lanes


class LaneDriver(Driver):
    """No call waits, or returns what it changed. What a call leaves for later, `advance` takes up.

    A channel that awaits an answer takes no messages, so it decides the same however late that is.
    """

    def __init__(
        self, scorer: Scorer[Any], deadline: Deadline, archive: Archive, lanes: Lanes[ChannelKey]
    ) -> None:
        super().__init__(scorer, deadline, archive)
        self._lanes = lanes

    @property
    def is_waiting(self) -> bool:
        return bool(self._lanes)

    def advance(self) -> None:
        self._lanes.advance()
        self.patience |= dict.fromkeys(self._lanes, math.inf)

    def close(self) -> None:
        self._lanes.close()

    def evict(self, key: ChannelKey) -> None:
        if key in self._lanes:  # after the messages in its lane, which may have been edited too
            self._open(key)  # so that it no longer counts as idle
            self._lanes.add(key, self._leaving(key))
        else:
            self._let_go(key)

    def discard(self, key: ChannelKey) -> None:
        self._lanes.drop(key)
        super().discard(key)

    def _run(self, key: ChannelKey, steps: Steps[Any]) -> list[Assignment]:
        self._lanes.add(key, steps)
        if key in self._lanes:
            self.patience[key] = math.inf  # silence counts, but makes nothing due just now
        return []

    def _leaving(self, key: ChannelKey) -> Job:
        self.save()
        self._let_go(key)
        yield from ()
