"""Decides when a daemon works on its backlog, so that links come first."""

from collections.abc import Iterable
from time import monotonic, thread_time

from sqlalchemy import Connection

from unbraid.core.message import ChannelKey
from unbraid.storage.derived import backlog

#: In commits of links, the backlog may have this share of the time, and save up so many seconds.
#: That is enough for a quiet daemon's tables never to lag.
_SHARE, _MAX_SAVED = 0.3, 0.3
#: A daemon that has nothing else to do works for this many seconds in each commit.
_IDLE_SECONDS = 0.005
#: A message that arrives during a step waits for it, so a step takes only so many messages.
_STEP = 20
#: Larger steps cost less for each message. They double each time that the lag grows by this many
#: seconds, up to `backlog.PAGE`.
_DOUBLING_TIME = 5.0


class Pacer:
    def __init__(self) -> None:
        #: The channels that lag, in the order of their turns, each with the time when it began to.
        self.lagging: dict[ChannelKey, float] = {}
        self._allowance, self._last_time = _MAX_SAVED, monotonic()

    def add(self, keys: Iterable[ChannelKey]) -> None:
        now = monotonic()
        for key in keys:
            self.lagging.setdefault(key, now)

    def work(self, connection: Connection, is_idle: bool = False) -> set[ChannelKey]:
        """Take steps while there is time for them, and return the channels that had one."""
        now, stepped = monotonic(), set()
        saved = min(self._allowance + _SHARE * (now - self._last_time), _MAX_SAVED)
        started, self._last_time = thread_time(), now
        while self.lagging and thread_time() - started < (_IDLE_SECONDS if is_idle else saved):
            key, since = next(iter(self.lagging.items()))
            size = min(_STEP << min(int((now - since) / _DOUBLING_TIME), 10), backlog.PAGE)
            stepped.add(key)
            if backlog.catch_up(connection, key, size):
                del self.lagging[key]
            elif size == backlog.PAGE:  # It may never catch up, so the others go first.
                self.lagging[key] = self.lagging.pop(key)
        self._allowance = saved if is_idle else saved - (thread_time() - started)
        return stepped
