"""Logs through the streaming core: each message once, final, in the order it was read."""

import warnings
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any

from unbraid.core.deadline import Deadline
from unbraid.core.errors import InputError
from unbraid.core.message import Assignment, ChannelKey, Message
from unbraid.core.privacy import Rules
from unbraid.core.scorer import Scorer, SlowScorer
from unbraid.formats.reading import LOG_ORIGIN
from unbraid.runtime.engine import Engine
from unbraid.storage.temporary import TemporaryStore

if TYPE_CHECKING:
    from unbraid.runtime.workers import WorkerPool
    from unbraid.storage.store import Store

_BATCH = 500
#: How many messages are read ahead of a slow scorer, so that it has requests from many channels.
_READ_AHEAD = 50_000


class Replay:
    """With a `store`, what it gives is stored first, and what was stored before keeps its link.

    More than one of `jobs` starts so many worker processes, which `close` ends. With a store
    or a slow scorer, none is started.
    """

    def __init__(
        self, scorer: Scorer[Any], deadline: Deadline, store: "Store | None" = None, jobs: int = 1
    ) -> None:
        # A channel that falls silent holds up the output of all the others until the input ends,
        # so the queue for output has to be on disk.
        self._temporary = TemporaryStore()
        self._batch: dict[tuple[ChannelKey, str], Message | Assignment] = {}
        self._engine: Engine | WorkerPool
        if store or jobs == 1 or isinstance(scorer, SlowScorer):
            self._engine = Engine(scorer, deadline, self._temporary)
        else:
            from unbraid.runtime import workers

            self._engine = workers.WorkerPool(scorer, deadline, self._temporary, jobs)
        #: How many messages it has taken, leaving out repeats; and of those, found in the store.
        self.taken = self.kept = 0
        self._store = store
        self._rules = store.rules() if store else Rules()
        self._first_log: dict[ChannelKey, str] = {}
        self._namesakes: dict[str, str] = {}  # for a channel's name, the first log to have it
        self._stored_channels = set(store.channels() if store else ())

    def close(self) -> None:
        self._engine.close()

    def play(
        self, name: str, messages: Iterable[Message], promptly: bool = False, last: bool = True
    ) -> Iterator[list[Assignment]]:
        """One log, in batches; or `promptly`, as each link becomes final.

        Unless it is the `last`, what a slow scorer or a worker owes is given with the next log's.
        A bad line ends the input: what came before it is given, and then the error is raised.
        """
        repeats, first_repeat, too_old = 0, "", 0
        parted: list[str] = []  # channels with the name of an earlier log's
        try:
            for message in messages:
                key = message.key
                if self._store:
                    message = self._rules.screen(message)  # before any model sees it
                    too_old += self._rules.is_too_old(message)
                if earlier := self._find(key, message.id):
                    if self._first_log.get(key) != name:
                        _check_same(name, message, earlier, "this replay")
                    repeats, first_repeat = repeats + 1, first_repeat or message.id
                    continue
                if key not in self._first_log:
                    self._first_log[key] = name
                    if key.origin.startswith(LOG_ORIGIN):
                        self._warn_if_renamed(name, message)
                        if self._namesakes.setdefault(key.channel, name) != name:
                            parted.append(key.channel)
                self._take(name, key, message)
                if promptly or len(self._batch) >= _BATCH:
                    self._add_batch()
                    yield from self._catch_up(wholly=promptly)
        except InputError:
            yield from self._finish(wholly=True)
            raise
        yield from self._finish(wholly=last)
        if parted:
            warnings.warn(
                f"{name}: its channel {parted[0]} is threaded apart from that of "
                f"{self._namesakes[parted[0]]}; if they are one channel, join the files",
                stacklevel=1,
            )
        if too_old:
            warnings.warn(
                f"{name}: {too_old} message(s) were not stored, as the database has deleted all "
                f"before {self._rules.horizon:%Y-%m-%d %H:%M}",
                stacklevel=1,
            )
        if repeats:
            warnings.warn(
                f"{name}: skipped {repeats} message(s) with an id that their channel already had; "
                f"the first is {first_repeat!r}",
                stacklevel=1,
            )

    def _warn_if_renamed(self, name: str, first: Message) -> None:
        """Two channels can start with the same line, such as a quit, so it is only a warning."""
        if not self._store or first.key in self._stored_channels:
            return
        for key in islice((k for k in self._stored_channels if k.origin == first.origin), 1):
            if (twin := self._store.find(key, first.id)) and twin.message.text == first.text:
                warnings.warn(
                    f"{name}: the database may have this log already, as {key.channel}; it is "
                    f"now stored as {first.channel} too",
                    stacklevel=1,
                )

    def _take(self, name: str, key: ChannelKey, message: Message) -> None:
        stored = None
        if self._store and key in self._stored_channels:
            stored = self._store.find(key, message.id)
        if stored and stored.final:
            _check_same(name, message, stored.message, "the database")
            self.kept += 1
        elif stored:
            raise InputError(
                f"{name}: in the database, message {message.id!r} of {message.channel} is still "
                "a daemon's to decide; use another database"
            )
        self._batch[key, message.id] = stored or message
        self.taken += 1

    def _find(self, key: ChannelKey, message_id: str) -> Message | None:
        found = self._batch.get((key, message_id)) or self._temporary.find(key, message_id)
        return found.message if isinstance(found, Assignment) else found

    def _add_batch(self) -> None:
        self._engine.add([*self._batch.values()])
        self._batch.clear()

    def _finish(self, wholly: bool) -> Iterator[list[Assignment]]:
        self._add_batch()
        self._engine.finish()
        return self._catch_up(wholly)

    def _catch_up(self, wholly: bool) -> Iterator[list[Assignment]]:
        """Give what is final. Wait for a slow scorer or workers to owe nothing, or not too much."""
        yield from self._flush()
        while self._engine.backlog > (0 if wholly else _READ_AHEAD):
            self._engine.wait()
            yield from self._flush()

    def _flush(self) -> Iterator[list[Assignment]]:
        self._engine.save()
        while batch := list(islice(self._temporary.take_final(), _BATCH)):
            if self._store:
                self._store.add(batch)
            yield batch
            self._engine.save()  # workers would stand idle through a long run of output


def _check_same(name: str, message: Message, earlier: Message, holder: str) -> None:
    """Two logs with one identity must not swallow each other's messages."""
    was_edited = message.account and (message.account, message.time) == (
        earlier.account,
        earlier.time,
    )
    if message.is_erased or was_edited:
        return
    # A log that is still being written can end in half a line, which may have had no speaker yet.
    if not earlier.speaker:
        return
    if message.speaker != earlier.speaker or not message.text.startswith(earlier.text):
        raise InputError(
            f"{name}: {holder} has another message {message.id!r} for {message.channel}, from a "
            "log that starts the same way; give this one another name, or replay it apart"
        )
