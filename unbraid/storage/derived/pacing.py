"""Decides when a daemon works on its backlog, so that links come first."""

from collections import OrderedDict
from collections.abc import Iterable
from time import monotonic, thread_time

from sqlalchemy import Connection

from unbraid.core.message import ChannelKey
from unbraid.storage.database import Database
from unbraid.storage.derived import backlog

#: After this many seconds with no commit of links, a daemon counts as quiet. From then on, its
#: commits can spend _ALLOWANCE seconds on the derived tables, so that those do not lag at all.
_QUIET, _ALLOWANCE = 0.2, 0.3


class Pacer:
    """One thread commits links, and another calls `take_turn`."""

    def __init__(self, database: Database) -> None:
        #: The keys are the channels that lag, in the order of their turns.
        self.lagging = OrderedDict[ChannelKey, None]()
        #: While this is set, commits of links leave all the work for later.
        self.is_busy = False
        self._database = database
        self._at_work: ChannelKey | None = None
        self._allowance = self._last_commit = 0.0

    @property
    def is_quiet(self) -> bool:
        return monotonic() - self._last_commit > _QUIET

    def work_in_commit(self, connection: Connection, keys: list[ChannelKey]) -> list[ChannelKey]:
        """Catch up as far as there is time for, and return those of the channels that still lag."""
        if self.is_quiet:
            self._allowance = _ALLOWANCE
        elif keys[1:]:  # More messages are likely to be waiting.
            self._allowance = 0
        left = []
        for key in keys:
            started = thread_time()
            must_wait = self.is_busy or self._allowance <= 0 or key == self._at_work
            if must_wait or not backlog.catch_up(connection, key, backlog.SHORT_PAGE):
                left.append(key)
            self._allowance -= thread_time() - started
        return left

    def add(self, keys: Iterable[ChannelKey]) -> None:
        """Call this after each commit of links."""
        self.lagging.update(dict.fromkeys(keys))
        self._last_commit = monotonic()

    def take_turn(self) -> int:
        """Work off a page of the next channel, and return how many messages that was."""
        (key, _), is_done = self.lagging.popitem(last=False), False
        self._at_work = key
        try:
            count, is_done = backlog.take_page(self._database, key)
            return count
        finally:
            self._at_work = None
            if not is_done:
                self.lagging[key] = None
