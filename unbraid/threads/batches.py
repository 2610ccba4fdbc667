"""Answers a query about each of many channels, without going to the database for each.

Small channels are read whole, hundreds at a time. A large one is still queried by itself, through
indexes that skip most of its history.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import datetime
from functools import cached_property
from itertools import islice
from operator import attrgetter
from typing import Any, TypeVar

from unbraid.core.message import ChannelKey, StoredMessage
from unbraid.storage import batches, search, thread_queries
from unbraid.storage.database import AnyRow
from unbraid.threads.queries import Threads
from unbraid.threads.thread import OpenQuestion, Thread

#: A batch has at most _MOST channels. Fewer than _FEWEST are as quick one by one.
_MOST, _FEWEST = 500, 20
_T = TypeVar("_T")


def each_channel(
    threads: Threads, keys: Iterable[ChannelKey]
) -> Iterator[tuple[Threads, ChannelKey]]:
    """Yield each key in order, with the `Threads` to ask about that channel, and no other."""
    rest = iter(keys)
    while page := list(islice(rest, _MOST)):
        small = set(batches.small(threads.database, page) if len(page) >= _FEWEST else ())
        batch = _Batch(threads, small) if len(small) >= _FEWEST else threads
        yield from ((batch if key in small else threads, key) for key in page)


class _Batch(Threads):
    """Reads each kind of row for all its channels, when that is first needed for one of them."""

    def __init__(self, threads: Threads, keys: Collection[ChannelKey]) -> None:
        vars(self).update(vars(threads))
        self._keys = keys
        self._found: dict[str, dict[ChannelKey, list[StoredMessage]]] = {}

    def active(
        self, key: ChannelKey, limit: int | None, before: int | None = None, after: int = 0
    ) -> list[Thread]:
        rows = sorted(self._conversation_rows[key], key=attrgetter("last_number"), reverse=True)
        rows = [row for row in rows if after < row.last_number < (before or row.last_number + 1)]
        return list(islice(self.conversations(rows), limit))

    def active_since(self, key: ChannelKey, time: datetime) -> list[Thread]:
        return [each for each in self.active(key, None) if each.last_time >= time]

    def has_open_before(self, key: ChannelKey, time: datetime) -> bool:
        seconds = time.timestamp()
        return any(row.status == "open" and row.asked < seconds for row in self._questions[key])

    def activity(
        self, key: ChannelKey, since: float, until: float
    ) -> tuple[Sequence[AnyRow], list[list[Any]]]:
        hours = [row for row in self._hours[key] if since // 3600 <= row.hour < until / 3600]
        rows = [
            (int(r.asked), r.status, r.wait and int(r.wait), r.helper, r.asker, r.marked)
            for r in sorted(self._questions[key], key=attrgetter("asked"))
            if since <= r.asked < until
        ]
        return hours, [[row[at] for row in rows] for at in range(6 if self.ignored else 4)]

    def first_messages(self, key: ChannelKey) -> Iterator[tuple[list[StoredMessage], int]]:
        firsts: dict[str, StoredMessage] = {}
        for each in self._messages[key]:
            firsts.setdefault(each.link.thread, each)
        yield list(firsts.values()), len(self._messages[key])

    def in_threads(self, key: ChannelKey, names: Collection[str]) -> list[StoredMessage]:
        return [each for each in self._messages[key] if each.link.thread in names]

    def _named(self, key: ChannelKey, names: Collection[str]) -> list[AnyRow]:
        return [row for row in self._thread_rows[key] if row.thread in names]

    def _last_clock(self, key: ChannelKey) -> float:
        return self._clocks[key]

    def _open(
        self, key: ChannelKey, since: float, after: int
    ) -> Iterator[tuple[AnyRow, OpenQuestion]]:
        found = self._all_open[key]
        return ((row, each) for row, each in found if row.asked >= since and row.question > after)

    def _matches(
        self, keys: Collection[ChannelKey] | None, words: str, before: int | None
    ) -> Iterator[list[StoredMessage]]:
        if words not in self._found:
            found = search.all_matches(self.database, self._keys, words)
            self._found[words] = _by_channel(found, attrgetter("message.key"))
        for key in keys or ():
            yield [each for each in self._found[words][key] if not before or each.number < before]

    @cached_property
    def _thread_rows(self) -> dict[ChannelKey, list[AnyRow]]:
        return _by_channel(thread_queries.all_threads(self.database, self._keys))

    @cached_property
    def _conversation_rows(self) -> dict[ChannelKey, list[AnyRow]]:
        return _by_channel(thread_queries.all_conversations(self.database, self._keys))

    @cached_property
    def _questions(self) -> dict[ChannelKey, list[AnyRow]]:
        return _by_channel(thread_queries.all_questions(self.database, self._keys))

    @cached_property
    def _all_open(self) -> dict[ChannelKey, list[tuple[AnyRow, OpenQuestion]]]:
        rows = [row for its in self._questions.values() for row in its]
        return _by_channel(self._still_open(rows), lambda pair: pair[1].thread.key)

    @cached_property
    def _hours(self) -> dict[ChannelKey, list[AnyRow]]:
        return _by_channel(thread_queries.all_hours(self.database, self._keys))

    @cached_property
    def _clocks(self) -> dict[ChannelKey, float]:
        return batches.last_clocks(self.database, self._keys)

    @cached_property
    def _messages(self) -> dict[ChannelKey, list[StoredMessage]]:
        found = batches.all_messages(self.database, self._keys)
        return _by_channel(found, attrgetter("message.key"))


def _by_channel(
    items: Iterable[_T], key_of: Callable[[_T], Any] = attrgetter("origin", "channel")
) -> dict[ChannelKey, list[_T]]:
    found = defaultdict(list)
    for item in items:
        found[key_of(item)].append(item)
    return found
