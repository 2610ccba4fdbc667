"""The one engine that runs channels through the core.

The library, replay, its workers, evaluation, training and the daemon all use it, and they differ
in three things. The store is a temporary file, or the daemon's database. The timeout says how
long a slow scorer is waited for. The clock is the messages' own time, to which the daemon adds
the silence that it measures, by calling `expire`.
"""

import math
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Collection, Generator, Iterable, Sequence
from typing import Any, Protocol, TypeVar, cast

from msgspec.structs import replace

from unbraid.core.deadline import Deadline
from unbraid.core.decoder import Decoder, FindKept, OnSettle
from unbraid.core.message import UNSEEN, Assignment, ChannelKey, Message, Stage
from unbraid.core.scorer import Prediction, Scorer, ScoreRequest, SlowScorer
from unbraid.runtime.scheduler import Job, OnAnswer, Scheduler
from unbraid.storage.temporary import TemporaryStore

#: A channel leaves memory once this many messages have gone to other channels.
IDLE_AFTER = 50_000
#: Only this many channels, the most recently used, are ready for use. The others are packed.
MAX_UNPACKED = 500
#: A quick scorer takes this many messages of one channel in a row, to keep the CPU cache warm.
_RUN = 500
_ResultT = TypeVar("_ResultT")


class LinkStore(Protocol):
    """Where the engine keeps assignments, so that it can drop a channel and rebuild it later."""

    def save(self, assignments: Collection[Assignment]) -> None:
        """Store all the assignments or none. Each replaces its message's earlier assignment."""

    def find(self, key: ChannelKey, message_id: str) -> Assignment | None: ...

    def recent(self, key: ChannelKey, history: int) -> Iterable[Assignment]:
        """Return the assignments that `Decoder.restore` needs, oldest first."""


class Engine:
    """Links messages as they are added. Work that needs a slow scorer is done by `poll` or `wait`.

    With a `timeout`, a message whose channel is waiting gets a guessed link in the meantime.
    If a call raises, this engine may be inconsistent, so make a new one from the store.
    """

    def __init__(
        self,
        scorer: Scorer[Any],
        deadline: Deadline,
        store: LinkStore | None = None,
        timeout: float | None = None,
        *,
        on_change: Callable[[list[Assignment]], None] | None = None,
        on_settle: OnSettle | None = None,
        on_answer: OnAnswer = lambda _: None,
        find_kept: FindKept | None = None,
        idle_after: int | None = None,
    ) -> None:
        self._idle_after = idle_after or IDLE_AFTER
        self._scorer = scorer
        self._deadline = deadline
        self._find_kept = find_kept
        self._store = store or TemporaryStore()
        self._on_change, self._on_settle = on_change, on_settle
        self._scheduler = Scheduler(cast("SlowScorer[Any]", scorer), timeout, on_answer)
        self._is_slow = isinstance(scorer, SlowScorer)
        self._quick = scorer.quick if isinstance(scorer, SlowScorer) and timeout else None
        self._unsaved: dict[tuple[ChannelKey, str], Assignment] = {}
        self._due_in: dict[ChannelKey, float] = {}
        # Each decoder is kept with `_count` as of its last use, the least recently used first.
        self._decoders: OrderedDict[ChannelKey, tuple[Decoder[Any], int]] = OrderedDict()
        self._unpacked: OrderedDict[ChannelKey, Decoder[Any]] = OrderedDict()
        self._count = self._count_at_sweep = 0
        self._guessers: dict[ChannelKey, Decoder[Any]] = {}
        # The final links of evicted channels, so that `finish` need not rebuild all those channels.
        self._last_links: dict[ChannelKey, list[Assignment]] = {}

    @property
    def queued(self) -> int:
        """How many jobs are waiting for a slow scorer. Most jobs are one message."""
        return self._scheduler.queued

    @property
    def unsaved(self) -> int:
        return len(self._unsaved)

    def due_in(self) -> dict[ChannelKey, float]:
        """Return the seconds of silence after which each channel's next link falls due."""
        return self._due_in | dict.fromkeys(self._scheduler.queues, math.inf)

    def set_due(self, key: ChannelKey, silence: float) -> None:
        """Record that a stored channel has a link that falls due after `silence` seconds."""
        self._due_in[key] = silence

    def find(self, key: ChannelKey, message_id: str) -> Assignment | None:
        return self._unsaved.get((key, message_id)) or self._store.find(key, message_id)

    def add(self, items: Iterable[Message | Assignment]) -> None:
        """Link new messages. An item that is already an assignment keeps its final link."""
        runs: defaultdict[ChannelKey, list[Any]] = defaultdict(list)
        arrived = []
        for item in items:
            message = item if isinstance(item, Message) else item.message
            runs[key := message.key].append(item)
            arrived.append((key, message))
        # Placeholders make the store keep the order of arrival, if linking has another order.
        for key, message in arrived if len(runs) > 1 or self._is_slow else ():
            self._unsaved[key, message.id] = Assignment.pending(message)
        size = 1 if self._is_slow else _RUN
        for key, run in runs.items():
            for start in range(0, len(run), size):
                guess = self._guess(key, run[start], self._quick) if self._quick else None
                self._run(key, self._receive(key, run[start : start + size]))
                if guess and key in self._scheduler.queues:
                    self._record_guess(key, guess)

    def expire(self, key: ChannelKey, silence: float) -> None:
        """Finalise what is due in a channel that has been silent for `silence` seconds."""
        self._run(key, self._expire(key, silence))

    def finish(self) -> None:
        """Make every link final, because the input has ended."""
        for key in self.due_in():
            if key in self._last_links:
                self._record(key, self._last_links.pop(key))
                del self._due_in[key]
            else:
                self.expire(key, math.inf)
            self.evict(key)  # There may be too many channels to hold them all at once.

    def poll(self) -> None:
        self._scheduler.poll()

    def wait(self) -> None:
        self._scheduler.wait()

    def drain(self) -> None:
        """Block until every job is done."""
        try:
            while self.queued:
                self.wait()
        finally:
            self.close()

    def close(self) -> None:
        """Cancel the requests that are under way, which would keep the process alive."""
        for key in list(self._scheduler.queues):
            self._scheduler.cancel(key)

    def save(self) -> None:
        """Write the changes to the store, and then drop the channels that have long been idle."""
        self._write()
        while self._decoders:
            key, (decoder, last_used) = next(iter(self._decoders.items()))
            if self._count - last_used < self._idle_after:
                break
            self._open(key)  # Move it to the end, since it stays until its jobs are done.
            self.evict(key)
            if key in self._due_in and not self._is_slow:
                self._last_links[key] = decide(decoder.finish(), self._scorer)

    def evict(self, key: ChannelKey) -> None:
        """Drop a channel from memory after its jobs, so that it is next read from the store."""
        self._run(key, self._evict(key))

    def evict_unused(self) -> None:
        """Evict the channels that have had no message since the last call."""
        for key, (_, last_used) in list(self._decoders.items()):
            if last_used <= self._count_at_sweep:
                self.evict(key)
        self._count_at_sweep = self._count

    def discard(self, key: ChannelKey) -> None:
        """Drop a channel with its jobs and unsaved changes, because its stored rows are newer."""
        if key in self._due_in or key in self._decoders:
            self._due_in[key] = 0.0  # The next `expire` rebuilds it and finds what is due.
        self._scheduler.cancel(key)
        self._unsaved = {name: each for name, each in self._unsaved.items() if name[0] != key}
        self._drop(key)

    def channels(self) -> set[ChannelKey]:
        """Return the channels of which it knows anything."""
        return {*self.due_in(), *self._decoders, *self._guessers}

    def give_up(self, key: ChannelKey) -> None:
        """Drop a channel altogether, because another engine links it from now on."""
        self.discard(key)
        self._due_in.pop(key, None)

    def _run(self, key: ChannelKey, job: Job) -> None:
        if self._is_slow:
            self._scheduler.submit(key, job)
        else:
            decide(job, self._scorer)

    def _receive(self, key: ChannelKey, items: Sequence[Message | Assignment]) -> Job:
        self._count += len(items)
        decoder = self._open(key)
        decoder.preprocess(item if isinstance(item, Message) else item.message for item in items)
        holds_changes = not (self._on_change or self._is_slow)  # Nobody sees them until the end.
        for item in items:
            if isinstance(item, Message):
                thread = None
                if item.reply_to is not None:
                    self._record(key, decoder.take_changes())
                    parent = self.find(key, item.reply_to)
                    thread = parent.thread if parent and parent.stage not in UNSEEN else None
                if changes := (yield from decoder.receive(item, thread, holds_changes)):
                    self._record(key, changes)
            else:
                self._record(key, [*(yield from decoder.finish()), item])
                decoder.restore(item)
        self._record(key, decoder.take_changes())
        self._update_due(key, decoder)

    def _expire(self, key: ChannelKey, silence: float) -> Job:
        if key in self._due_in:
            decoder = self._open(key)
            self._record(key, (yield from decoder.expire(silence)))
            self._update_due(key, decoder)

    def _evict(self, key: ChannelKey) -> Job:
        self._write()
        self._drop(key)
        yield from ()

    def _guess(self, key: ChannelKey, message: Message, quick: Scorer[Any]) -> Assignment:
        """Link a message at once, with a second decoder that uses the quick model."""
        if (guesser := self._guessers.get(key)) is None:
            guesser = self._guessers[key] = Decoder(quick, Deadline(0, 0))
            for stored in self._store.recent(key, quick.reach):
                guesser.restore(replace(stored, stage=Stage.FINAL))
        return decide(guesser.receive(message), quick)[-1]

    def _record_guess(self, key: ChannelKey, guess: Assignment) -> None:
        """The second decoder's threads can differ from the stored ones, so use only its parent."""
        parent = None if guess.parent is None else self.find(key, guess.parent)
        thread = parent.thread if parent else guess.thread
        self._record(key, [replace(guess, thread=thread, stage=Stage.GUESSED)])

    def _open(self, key: ChannelKey) -> Decoder[Any]:
        decoder, _ = self._decoders.pop(key, (None, 0))
        if decoder is None:
            self._last_links.pop(key, None)
            decoder = Decoder(self._scorer, self._deadline, self._on_settle, self._find_kept)
            for stored in self._store.recent(key, self._scorer.history):
                decoder.restore(stored)
        self._decoders[key] = decoder, self._count
        if not self._is_slow:  # A slow scorer's jobs pause, and hold their decoders meanwhile.
            decoder.unpack()
            self._unpacked[key] = decoder
            self._unpacked.move_to_end(key)
            if len(self._unpacked) > MAX_UNPACKED:
                self._unpacked.popitem(last=False)[1].pack()
        return decoder

    def _drop(self, key: ChannelKey) -> None:
        for held in (self._decoders, self._unpacked, self._guessers, self._last_links):
            held.pop(key, None)

    def _record(self, key: ChannelKey, changes: list[Assignment]) -> None:
        for each in changes:
            self._unsaved[key, each.message.id] = each
        if self._on_change and changes:
            self._on_change(changes)

    def _update_due(self, key: ChannelKey, decoder: Decoder[Any]) -> None:
        if (silence := decoder.due_in) is None:
            self._due_in.pop(key, None)
        else:
            self._due_in[key] = silence

    def _write(self) -> None:
        if self._unsaved:
            self._store.save(self._unsaved.values())
            self._unsaved.clear()


def decide(
    steps: Generator[ScoreRequest[Any], Sequence[Prediction], _ResultT], scorer: Scorer[Any]
) -> _ResultT:
    """Run steps to their end, with a scorer that answers at once."""
    try:
        request = next(steps)
        while True:
            request = steps.send(scorer.score(request))
    except StopIteration as end:
        result: _ResultT = end.value
        return result


def link_all(
    messages: Iterable[Message], scorer: Scorer[Any], deadline: Deadline
) -> list[Assignment]:
    """Run messages to the end of their input, and return every assignment that is made."""
    changes: list[Assignment] = []
    engine = Engine(scorer, deadline, on_change=changes.extend)
    engine.add(messages)
    engine.finish()
    engine.drain()
    return changes
