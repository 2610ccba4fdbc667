"""Runs logs through the engine, and yields each message's final link in the order of input."""

import warnings
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from unbraid.core.deadline import Deadline
from unbraid.core.errors import InputError
from unbraid.core.message import Assignment, ChannelKey, Message, Spellings, iso
from unbraid.core.privacy import PrivacyRules
from unbraid.core.scorer import Scorer, SlowScorer
from unbraid.formats.reading import LOG_ORIGIN
from unbraid.runtime.engine import Engine
from unbraid.runtime.repeats import RepeatCheck
from unbraid.runtime.rereading import likeness
from unbraid.runtime.times import TimeCheck
from unbraid.storage.temporary import TemporaryStore

if TYPE_CHECKING:
    from unbraid.runtime.workers import WorkerPool
    from unbraid.storage.store import Store

_BATCH = 500
#: How many messages are read ahead of a slow scorer, so that it has requests from many channels.
_READ_AHEAD = 50_000
#: How many of a channel's latest stored messages go through the decoder again, for each message of
#: look-ahead. That brings it to the state in which an unbroken run would meet the first new one.
_TAIL = 20
_warn = partial(warnings.warn, stacklevel=1)


class Replay:
    """With a `store`, each link is stored before it is yielded, and stored messages keep theirs.

    If `jobs` is above 1, that many worker processes run until `close`. A replay with a store or
    a slow scorer starts no workers.
    """

    def __init__(
        self, scorer: Scorer[Any], deadline: Deadline, store: "Store | None" = None, jobs: int = 1
    ) -> None:
        # A channel that falls silent holds up the output of all the others until the input ends,
        # so the queue for output has to be on disk.
        self._temporary = TemporaryStore()
        self._tails = TemporaryStore()  # The stored messages that go through the decoder again.
        self._batch: dict[tuple[ChannelKey, str], Message | Assignment] = {}
        self._engine: Engine | WorkerPool
        if store or jobs == 1 or isinstance(scorer, SlowScorer):
            find_kept = self._tails.find if store else None
            self._engine = Engine(scorer, deadline, self._temporary, find_kept=find_kept)
        else:
            from unbraid.runtime import workers

            self._engine = workers.WorkerPool(scorer, deadline, self._temporary, jobs)
        #: How many messages were read, without repeats; and how many of those were already stored.
        self.taken = self.kept = 0
        self._store = store
        self._rules = store.rules() if store else PrivacyRules()
        self._first_log: dict[ChannelKey, str] = {}
        self._log_by_name: dict[str, str] = {}  # The first log with each channel name.
        self._repeat_check = RepeatCheck()
        self._stored_channels = set(store.channels() if store else ())
        self._spellings = Spellings(self._stored_channels)
        self._tail_length = _TAIL * deadline.lookahead
        # The id of the last stored message before each channel's tail, or None once it has passed.
        self._before_tail: dict[ChannelKey, str | None] = {}

    def close(self) -> None:
        self._engine.close()

    def play(
        self, name: str, messages: Iterable[Message], streaming: bool = False, last: bool = True
    ) -> Iterator[list[Assignment]]:
        """Yield one log's links in batches or, if `streaming`, as soon as each is final.

        Unless this log is the `last`, links that a slow scorer or a worker has yet to make come
        with the next log's. At a bad line, the links before it are yielded and the error is raised.
        """
        repeats, first_repeat, too_old = 0, "", 0
        clashes: list[str] = []  # These channels have the same name as an earlier log's.
        times = TimeCheck(name, is_pipe=streaming)
        try:
            for message in times.correct(messages):
                if (key := self._spellings(message.key)).channel != message.channel:
                    message = replace(message, channel=key.channel)
                if self._store:
                    message = self._rules.apply_opt_outs(message)  # No model may see the text.
                    too_old += self._rules.is_too_old(message)
                if earlier := self._find(key, message.id):
                    if self._first_log.get(key) != name:
                        _check_same(name, message, earlier, "this replay")
                    repeats, first_repeat = repeats + 1, first_repeat or message.id
                    continue
                if key not in self._first_log:
                    self._first_log[key] = name
                    is_made_up = key.origin.startswith(LOG_ORIGIN)
                    if is_made_up and self._log_by_name.setdefault(key.channel, name) != name:
                        clashes.append(key.channel)
                self._take(name, key, message)
                if streaming or len(self._batch) >= _BATCH:
                    self._add_batch()
                    yield from self._catch_up(drain=streaming)
        except InputError:
            yield from self._finish(drain=True)
            raise
        yield from self._finish(drain=last)
        if clashes:
            _warn(
                f"{name}: its channel {clashes[0]} is threaded separately from that of "
                f"{self._log_by_name[clashes[0]]}; if they are one channel, give --channel"
            )
        if back := times.goes_back_at:
            _warn(
                f"{name}: the time of {back.channel} goes back to {iso(back.time)}, and its clock "
                "does not, so later links may be worse; sort the log, or correct its times"
            )
        warn_of_too_old(name, too_old, self._rules)
        if repeats:
            _warn(
                f"{name}: skipped {repeats} message(s) with an id that their channel already had; "
                f"the first is {first_repeat!r}"
            )
        if self._store and last:
            self._repeat_check.warn(self._store.database)

    def _take(self, name: str, key: ChannelKey, message: Message) -> None:
        stored = None
        if self._store and key in self._stored_channels:
            stored = self._store.find(key, message.id)
        if stored and stored.final:
            _check_same(name, message, stored.message, "the database")
            self.kept += 1
            # The decoder would not make what a person has corrected, so that is only restored.
            if self._is_in_tail(key, message.id) and not stored.revision:
                self._tails.save([stored])
                message, stored = stored.message, None
        elif stored:
            raise InputError(
                f"{name}: a daemon has not finished linking message {message.id!r} of "
                f"{message.channel} in this database; use another database"
            )
        elif self._store:
            self._repeat_check.add(message)
        self._batch[key, message.id] = stored or message
        self.taken += 1

    def _is_in_tail(self, key: ChannelKey, message_id: str) -> bool:
        if self._store and key not in self._before_tail:
            self._before_tail[key] = self._store.id_before_last(key, self._tail_length)
        if (before := self._before_tail[key]) == message_id:
            self._before_tail[key] = None
        return before is None

    def _find(self, key: ChannelKey, message_id: str) -> Message | None:
        found = self._batch.get((key, message_id)) or self._temporary.find(key, message_id)
        return found.message if isinstance(found, Assignment) else found

    def _add_batch(self) -> None:
        self._engine.add([*self._batch.values()])
        self._batch.clear()

    def _finish(self, drain: bool) -> Iterator[list[Assignment]]:
        self._add_batch()
        self._engine.finish()
        return self._catch_up(drain)

    def _catch_up(self, drain: bool) -> Iterator[list[Assignment]]:
        """Yield the final links. Wait until the engine has little queued, or nothing if `drain`."""
        yield from self._flush()
        while self._engine.queued > (0 if drain else _READ_AHEAD):
            self._engine.wait()
            yield from self._flush()

    def _flush(self) -> Iterator[list[Assignment]]:
        self._engine.save()
        while batch := list(islice(self._temporary.take_final(), _BATCH)):
            if self._store:
                batch = [self._tails.find(e.message.key, e.message.id) or e for e in batch]
                self._store.add(batch, self._rules.unsaved)
                self._rules.unsaved.clear()
            yield batch
            self._engine.save()  # Keep the workers busy during a long run of output.


def warn_of_too_old(name: str, count: int, rules: PrivacyRules) -> None:
    if count:
        _warn(
            f"{name}: {count} message(s) were not stored, because retention has deleted "
            f"everything before {rules.horizon:%Y-%m-%d %H:%M}"
        )


def _check_same(name: str, message: Message, earlier: Message, where: str) -> None:
    """Refuse a different message with a known id, which would otherwise be skipped as a repeat."""
    was_edited = (message.account, message.time) == (earlier.account, earlier.time)
    if message.is_erased or (message.account and was_edited):
        return
    # The earlier copy was erased, or was half a line at the end of a log that was being written.
    if not earlier.speaker:
        return
    # An older version may have read the line differently, and the database has its reading.
    is_event = "system" in (message.kind, earlier.kind)
    if (is_event and message.time == earlier.time) or likeness(message, earlier):
        return
    if message.speaker != earlier.speaker or not message.text.startswith(earlier.text):
        raise InputError(
            f"{name}: {where} has another message {message.id!r} for {message.channel}, from a "
            "log that starts the same way; rename this log, or replay it separately"
        )
