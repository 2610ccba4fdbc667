"""Replay's drivers. Each reads ahead of its threading, and gives its links only to the archive."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from unbraid.core.channel import Channel
from unbraid.core.deadline import Deadline
from unbraid.core.message import Assignment, ChannelKey, Message
from unbraid.core.scorer import Scorer, SlowScorer, Steps, decide
from unbraid.driving.driver import Archive, Driver
from unbraid.driving.lane_driver import LaneDriver
from unbraid.driving.lanes import ABREAST, Lanes

_MAX_QUEUED = 50_000


class ReplayDriver(Driver):
    """Replay gives it messages by `take`, and it threads them when it suits it."""

    @property
    def is_behind(self) -> bool:
        """Whether reading should `wait`."""
        return False

    def take(self, key: ChannelKey, message: Message) -> None:
        """A message that has not come before."""
        raise NotImplementedError

    def wait(self) -> None:
        """While it `is_waiting`: until there is more to `save`."""

    def _keep_place(self, key: ChannelKey, message: Message) -> None:
        """In the output, which is in the order of reading."""
        self._unsaved[key, message.id] = Assignment.pending(message)


class QuickDriver(ReplayDriver):
    """Threads what it has been given when it is told to save, one channel at a time.

    A run of one channel's messages, taken a stage at a time, stays in the processor's cache.
    """

    def __init__(self, scorer: Scorer[Any], deadline: Deadline, archive: Archive) -> None:
        super().__init__(scorer, deadline, archive)
        self._runs: defaultdict[ChannelKey, list[Message]] = defaultdict(list)
        # Most channels that fall idle have ended. Their last links are kept, to save a rebuild.
        self._endings: dict[ChannelKey, list[Assignment]] = {}

    def take(self, key: ChannelKey, message: Message) -> None:
        self._keep_place(key, message)
        self._runs[key].append(message)

    def adopt(self, final: Assignment) -> None:
        self._thread_runs()
        super().adopt(final)

    def save(self) -> None:
        self._thread_runs()
        super().save()

    def evict(self, key: ChannelKey) -> None:
        self._endings[key] = decide(self._open(key).finish(), self._scorer)
        super().evict(key)

    def finish(self) -> Iterator[Assignment]:
        self._thread_runs()
        for key, ending in self._endings.items():
            self._archive.save(ending)
            self.patience.pop(key, None)
        self._endings.clear()
        return super().finish()

    def _thread_runs(self) -> None:
        for key, run in self._runs.items():
            self._received += len(run)
            channel = self._open(key)
            channel.foresee(run)
            changes: list[Assignment] = []
            for message in run:
                if message.reply_to is not None:  # its parent may be among the changes
                    self._record(key, channel, changes)
                    changes = []
                steps = channel.receive(message, self._parent_thread(key, message))
                changes += decide(steps, self._scorer)
            self._record(key, channel, changes)
        self._runs.clear()

    def _rebuild(self, key: ChannelKey) -> Channel[Any]:
        self._endings.pop(key, None)
        return super()._rebuild(key)


class PatientDriver(LaneDriver, ReplayDriver):
    """It reads ahead of a slow scorer, so as to have a question from each of many channels."""

    def __init__(self, scorer: SlowScorer[Any], deadline: Deadline, archive: Archive) -> None:
        super().__init__(scorer, deadline, archive, Lanes(scorer))

    @property
    def is_behind(self) -> bool:
        return self._lanes.queued >= _MAX_QUEUED

    def take(self, key: ChannelKey, message: Message) -> None:
        self._keep_place(key, message)
        self.receive(message)

    def adopt(self, final: Assignment) -> None:
        self._keep_place(final.message.key, final.message)
        super().adopt(final)

    def wait(self) -> None:
        self._lanes.wait()
        self.advance()

    def _run(self, key: ChannelKey, steps: Steps[Any]) -> list[Assignment]:
        while len(self._lanes) >= ABREAST and key not in self._lanes:
            self.wait()
        return super()._run(key, steps)
