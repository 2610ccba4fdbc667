"""Decides when a daemon works on its backlog, so that links come first."""

from collections import OrderedDict
from collections.abc import Iterable
from time import monotonic, thread_time

from sqlalchemy import Connection

from unbraid.core.message import ChannelKey
from unbraid.storage import changes
from unbraid.storage.database import Database
from unbraid.storage.derived import backlog

#: After this many seconds with no commit of links, a daemon counts as quiet. From then on, its
#: commits can spend _ALLOWANCE seconds on the derived tables, so that those do not lag at all.
_QUIET, _ALLOWANCE = 0.2, 0.3
#: Such a commit takes at most this many of a channel's messages.
_IN_COMMIT = 200


class Pacer:
    """One thread commits links, and another calls `take_turn`."""

    def __init__(self, database: Database) -> None:
        #: The keys are the channels that lag, in the order of their turns.
        self.lagging = OrderedDict[ChannelKey, None]()
        #: While this is set, commits of links leave all the work for later.
        self.is_busy = False
        self._database = database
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
            if self.is_busy or self._allowance <= 0:
                left.append(key)
                continue
            if not backlog.catch_up(connection, key, _IN_COMMIT):
                left.append(key)
            self._allowance -= thread_time() - started
        return left

    def add(self, keys: Iterable[ChannelKey]) -> None:
        """Call this after each commit of links."""
        self.lagging.update(dict.fromkeys(keys))
        self._last_commit = monotonic()

    def take_turn(self) -> int:
        """Work off a page of the next channel, and return how many messages that was.

        The work is done on a snapshot, so links are held up only while its results are written.
        """
        (key, _), is_done = self.lagging.popitem(last=False), False
        try:
            with self._database.snapshot() as connection:
                step = backlog.prepare(connection, key, backlog.PAGE)
            if step is None:
                is_done = True
                return 0
            with self._database.writing() as connection:
                change = changes.next_shared_change(connection)
                is_done = backlog.apply(connection, step)
                if step.seen:  # Open pages fetch a channel's threads again when a message changes.
                    changes.touch(connection, max(step.seen), change)
            changes.publish(self._database)
            return len(step.seen)
        finally:
            if not is_done:
                self.lagging[key] = None
