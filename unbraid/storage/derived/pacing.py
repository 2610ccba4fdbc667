"""Decides when a daemon works on its backlog, so that links come first."""

from collections.abc import Iterable
from time import monotonic, thread_time

from sqlalchemy import Connection

from unbraid.core.message import ChannelKey
from unbraid.storage.derived import backlog

#: In commits of links, the backlog may have this share of the time, and save up so many seconds.
#: That is enough for a quiet daemon's tables never to lag.
_SHARE, _MAX_SAVED = 0.1, 0.2
#: A daemon that has nothing else to do works for this many seconds in each commit.
_IDLE_SECONDS = 0.02
#: A step takes this many messages of a channel. A message that arrives meanwhile waits for it.
_STEP = 200


class Pacer:
    def __init__(self) -> None:
        #: The keys are the channels that lag, in the order of their turns.
        self.lagging: dict[ChannelKey, None] = {}
        self._allowance, self._last_time = _MAX_SAVED, monotonic()

    def add(self, keys: Iterable[ChannelKey]) -> None:
        self.lagging |= dict.fromkeys(keys)

    def work(self, connection: Connection, is_idle: bool = False) -> list[ChannelKey]:
        """Take steps while there is time for them, and return the channels that had one."""
        now, stepped = monotonic(), []
        saved = min(self._allowance + _SHARE * (now - self._last_time), _MAX_SAVED)
        started, self._last_time = thread_time(), now
        while self.lagging and thread_time() - started < (_IDLE_SECONDS if is_idle else saved):
            stepped.append(key := next(iter(self.lagging)))
            del self.lagging[key]
            if not backlog.catch_up(connection, key, _STEP):
                self.lagging[key] = None
        self._allowance = saved if is_idle else saved - (thread_time() - started)
        return stepped
