"""Runs the core over many channels. Replay, the daemon and `Disentangler` all use this."""

import math
from collections import OrderedDict
from collections.abc import Collection, Iterable, Iterator
from typing import Any, Protocol

from unbraid.core.channel import Channel
from unbraid.core.deadline import Deadline
from unbraid.core.message import Assignment, ChannelKey, Message
from unbraid.core.scorer import Scorer, Steps, decide

#: A channel leaves memory once this many messages have gone to other channels.
IDLE_AFTER = 50_000


class Archive(Protocol):
    """Where assignments outlast the window."""

    def save(self, assignments: Collection[Assignment]) -> None:
        """Keep all of these or none, each in place of the message's earlier one."""

    def find(self, key: ChannelKey, message_id: str) -> Assignment | None:
        """A message's latest assignment, if it has one."""

    def recent(self, key: ChannelKey, history: int) -> Iterable[Assignment]:
        """What `Channel.restore` needs, oldest first."""


class Driver:
    """If a call fails, the driver's state is in doubt: start another from the archive."""

    def __init__(self, scorer: Scorer[Any], deadline: Deadline, archive: Archive) -> None:
        #: For each channel with a message waiting, the silence after which it falls due.
        self.patience: dict[ChannelKey, float] = {}
        self._scorer = scorer
        self._deadline = deadline
        self._archive = archive
        self._unsaved: dict[tuple[ChannelKey, str], Assignment] = {}
        self._channels: OrderedDict[ChannelKey, tuple[Channel[Any], int]] = OrderedDict()
        self._received = self._swept_at = 0

    @property
    def unsaved(self) -> int:
        return len(self._unsaved)

    @property
    def is_waiting(self) -> bool:
        """Whether `advance` has anything to take up."""
        return False

    def advance(self) -> None:
        """Go on with what was left for later. This driver waits for its scorer, and leaves none."""

    def close(self) -> None:
        """Give up on what was left for later."""

    def find(self, key: ChannelKey, message_id: str) -> Assignment | None:
        return self._unsaved.get((key, message_id)) or self._archive.find(key, message_id)

    def receive(self, message: Message) -> list[Assignment]:
        """Take a message that has not come before, and return what it changed."""
        key = message.key
        return self._run(key, self._receiving(key, message))

    def expire(self, key: ChannelKey, silence: float) -> list[Assignment]:
        """Finalise what is due in a channel that has been silent for so many seconds."""
        return self._run(key, self._expiring(key, silence))

    def finish(self) -> Iterator[Assignment]:
        """Make everything due. Each channel is saved and let go in turn, as there may be many."""
        for key in list(self.patience):
            yield from self._run(key, self._ending(key))

    def adopt(self, final: Assignment) -> None:
        """Take a message with the final link that it was given on another occasion."""
        self._run(final.message.key, self._adopting(final))

    def save(self) -> None:
        """Write the changes to the archive, after which idle channels can go."""
        if self._unsaved:
            self._archive.save(self._unsaved.values())
            self._unsaved.clear()
        while self._channels:
            key, (_, last_used) = next(iter(self._channels.items()))
            if self._received - last_used < IDLE_AFTER:
                break
            self.evict(key)

    def evict(self, key: ChannelKey) -> None:
        """Have a saved channel rebuilt from the archive when it is next needed."""
        self._let_go(key)

    def discard(self, key: ChannelKey) -> None:
        """Forget a channel that the archive knows better, with all of it that is unsaved."""
        was_open = key in self._channels
        self._let_go(key)
        self._unsaved = {name: each for name, each in self._unsaved.items() if name[0] != key}
        if key in self.patience or was_open:
            self.patience[key] = 0.0  # its first silence will show what is waiting

    def evict_unused(self) -> None:
        """Evict the saved channels that have had no message since the last call."""
        for key, (_, last_used) in list(self._channels.items()):
            if last_used <= self._swept_at:
                self.evict(key)
        self._swept_at = self._received

    def _run(self, key: ChannelKey, steps: Steps[Any]) -> list[Assignment]:
        return decide(steps, self._scorer)

    def _receiving(self, key: ChannelKey, message: Message) -> Steps[Any]:
        self._received += 1
        channel = self._open(key)
        changes = yield from channel.receive(message, self._parent_thread(key, message))
        return self._record(key, channel, changes)

    def _parent_thread(self, key: ChannelKey, message: Message) -> str | None:
        """A stated parent that is still pending is its own thread, just as an unknown one is."""
        parent = None if message.reply_to is None else self.find(key, message.reply_to)
        return parent.thread if parent else None

    def _expiring(self, key: ChannelKey, silence: float) -> Steps[Any]:
        channel = self._open(key)
        return self._record(key, channel, (yield from channel.expire(silence)))

    def _ending(self, key: ChannelKey) -> Steps[Any]:
        changes = yield from self._expiring(key, math.inf)
        self.save()
        self._let_go(key)
        return changes

    def _adopting(self, final: Assignment) -> Steps[Any]:
        key = final.message.key
        self._received += 1
        changes = yield from self._expiring(key, math.inf)
        self._open(key).restore(final)
        self._unsaved[key, final.message.id] = final
        return changes

    def _let_go(self, key: ChannelKey) -> None:
        self._channels.pop(key, None)

    def _open(self, key: ChannelKey) -> Channel[Any]:
        was_open = self._channels.pop(key, None)
        channel = was_open[0] if was_open else self._rebuild(key)
        self._channels[key] = channel, self._received
        return channel

    def _rebuild(self, key: ChannelKey) -> Channel[Any]:
        channel = Channel(self._scorer, self._deadline)
        for stored in self._archive.recent(key, self._scorer.history):
            channel.restore(stored)
        return channel

    def _record(
        self, key: ChannelKey, channel: Channel[Any], changes: list[Assignment]
    ) -> list[Assignment]:
        for assignment in changes:
            self._unsaved[key, assignment.message.id] = assignment
        if (patience := channel.patience) is None:
            self.patience.pop(key, None)
        else:
            self.patience[key] = patience
        return changes
