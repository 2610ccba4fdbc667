"""Adds logs to the histories of named channels, so that each message is stored once, in its place.

It first reads the logs and sets the new messages aside, in runs that each follow one stored
message. It then makes room for all the runs at once, and links each after what precedes it.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from msgspec.structs import replace

from unbraid.core.command import parse_command
from unbraid.core.deadline import Deadline
from unbraid.core.delivery import Delivery, Edit
from unbraid.core.errors import InputError
from unbraid.core.message import Assignment, ChannelKey, Message
from unbraid.core.scorer import Scorer
from unbraid.formats.reading import NO_ID
from unbraid.questions.speech import is_spoken
from unbraid.runtime.engine import Engine
from unbraid.runtime.overlap import SPAN, Overlap, WrongZoneError
from unbraid.runtime.replay import check_same, warn_of_skipped
from unbraid.storage import channels, queries
from unbraid.storage.derived.filling import OnProgress
from unbraid.storage.insertion import Insertion, StaleError
from unbraid.storage.intake import receive
from unbraid.storage.numbering import make_room
from unbraid.storage.store import Store
from unbraid.storage.temporary import TemporaryStore

_BATCH = 1000


@dataclass
class _Run:
    """Consecutive new messages, which go after the stored message with the id `after`."""

    after: str | None
    #: A live channel leaves out what its bot chose not to store, unless it missed some chat too.
    is_wanted: bool = False
    count: int = 0


@dataclass
class _Channel:
    overlap: Overlap
    is_live: bool
    has_matched: bool = False
    runs: list[_Run] = field(default_factory=list)
    #: The time of the last id that was made, and that id's place among those with this time.
    last_id: tuple[str, int] = ("", 0)


class Import:
    """Has the interface of `Replay`, but yields only new messages, once the last log is read."""

    def __init__(
        self,
        scorer: Scorer[Any],
        deadline: Deadline,
        store: Store,
        destination: Callable[[ChannelKey], ChannelKey],
        has_zone: bool,
        on_renumbering: OnProgress,
    ) -> None:
        self._scorer, self._deadline, self._store = scorer, deadline, store
        self._destination, self._has_zone = destination, has_zone
        self._on_renumbering = on_renumbering
        self._rules, self._live = store.rules(), channels.live(store.database)
        self._channels: dict[ChannelKey, _Channel] = {}
        self._aside = TemporaryStore()
        # A stated reply names its parent by the log's id, which the stored parent may not have.
        self._stored_ids: dict[tuple[ChannelKey, str], str] = {}
        #: How many messages are new, were stored already, and were left out by a live channel.
        self.taken = self.kept = self.left_out = 0
        self.keys: set[ChannelKey] = set()

    def play(
        self, name: str, messages: Iterable[Message], streaming: bool = False, last: bool = True
    ) -> Iterator[list[Assignment]]:
        """At a bad line, the messages before it are stored and the error is raised."""
        seen: set[ChannelKey] = set()
        skipped: Counter[str | None] = Counter()
        try:
            for page in _pages(map(self._readdress, messages)):
                known = self._look_up(page)
                for message in page:
                    key, time = message.key, message.time.timestamp()
                    # A log that goes back may repeat what is set aside, so store that first.
                    channel = self._channels.get(key)
                    if channel and time <= channel.overlap.clock - SPAN * (key in seen):
                        yield from self._store_all()
                        known = self._look_up(page)
                    seen.add(key)
                    self._take(name, message, known[key], skipped)
        except WrongZoneError as error:
            raise InputError(f"{name}: {error}") from None
        except InputError:
            yield from self._store_all()
            raise
        too_old = skipped.pop(None, 0)
        warn_of_skipped(name, self._rules, too_old, skipped.total(), next(iter(skipped), "") or "")
        if last:
            yield from self._store_all()

    def summary(self) -> str:
        only = min(self.keys) if len(self.keys) == 1 else None
        place = f"{only.channel} of {only.origin}" if only else f"{len(self.keys):,} channels"
        left_out = f", and {self.left_out:,} were system lines or commands that the bot left out"
        return (
            f"added {self.taken:,} message(s) to {place}; {self.kept:,} were stored already"
            + left_out * bool(self.left_out)
        )

    def _readdress(self, message: Message) -> Message:
        origin, channel = self._destination(message.key)
        return self._rules.apply_opt_outs(replace(message, origin=origin, channel=channel))

    def _look_up(self, page: list[Message]) -> dict[ChannelKey, dict[str, Message]]:
        """Return the stored messages that have the ids of these."""
        ids: dict[ChannelKey, list[str]] = {}
        for message in page:
            its = ids.setdefault(message.key, [])
            its += [] if message.id.startswith(NO_ID) else [message.id]
        for key in ids.keys() & self._channels.keys():
            self._channels[key].overlap.refresh()
        return {key: queries.with_ids(self._store.database, key, ids[key]) for key in ids}

    def _take(
        self,
        name: str,
        message: Message,
        known: Mapping[str, Message],
        skipped: Counter[str | None],
    ) -> None:
        key, has_id = message.key, not message.id.startswith(NO_ID)
        if self._rules.is_too_old(message):
            skipped[None] += 1
            return
        if has_id and (earlier := self._aside.find(key, message.id)):
            check_same(name, message, earlier.message, "this replay")
            skipped[next(filter(None, skipped), message.id)] += 1
            return
        if stored := known.get(message.id):
            check_same(name, message, stored, "the database")
        channel = self._open(key, message.time)
        overlap = channel.overlap
        if not has_id and (half := overlap.cut_short(message)):
            edit = Edit(key.channel, half, message.text, datetime.now(UTC).timestamp())
            receive(self._store.database, [Delivery(key.origin, edits=[edit])])
            stored = replace(message, id=half)
        stored_id = overlap.match(message, stored.id if stored else None, known)
        if not self._has_zone:
            overlap.check_zone(message)
        if stored_id is None:
            self._set_aside(name, channel, message)
            return
        channel.has_matched, self.kept = True, self.kept + 1
        if has_id and stored_id != message.id:
            self._stored_ids[key, message.id] = stored_id

    def _open(self, key: ChannelKey, time: datetime) -> _Channel:
        if key not in self._channels:
            overlap = Overlap(self._store.database, key, time, key in self._live)
            self._channels[key] = _Channel(overlap, key in self._live)
            self.keys.add(key)
        return self._channels[key]

    def _set_aside(self, name: str, channel: _Channel, message: Message) -> None:
        overlap, key = channel.overlap, message.key
        if (
            message.time.year == 1970
            and not channel.has_matched
            and (overlap.after or overlap.has_later)
        ):
            raise InputError(
                f"{name}: it has no dates, so its place in {key.channel} is unknown; put the date "
                "in its name, as in 2026-03-01.log"
            )
        if message.id.startswith(NO_ID):
            message = replace(message, id=self._new_id(channel, message))
        if parent := self._stored_ids.get((key, message.reply_to or "")):
            message = replace(message, reply_to=parent)
        if not channel.runs or channel.runs[-1].after != overlap.after:
            channel.runs.append(_Run(overlap.after))
        run = channel.runs[-1]
        run.is_wanted |= not (channel.is_live and overlap.has_later) or _is_chat(message)
        run.count, self.taken = run.count + 1, self.taken + 1
        self._aside.save([Assignment.pending(message)])

    def _new_id(self, channel: _Channel, message: Message) -> str:
        """Line numbers repeat from file to file, so an id is the time and a count within it."""
        stamp = f"{message.time:%Y-%m-%dT%H:%M:%S}"
        count = channel.last_id[1] + 1 if stamp == channel.last_id[0] else 1
        while channel.overlap.has_id(name := f"{stamp}/{count}") or self._aside.find(
            message.key, name
        ):
            count += 1
        channel.last_id = stamp, count
        return name

    def _store_all(self) -> Iterator[list[Assignment]]:
        done, aside = self._channels, self._aside
        self._channels, self._aside = {}, TemporaryStore()
        for key, channel in done.items():
            runs, messages = channel.runs, (each.message for each in aside.in_channel(key))
            counts = {run.after: run.count for run in runs if run.is_wanted}
            rooms = (
                make_room(self._store.database, key, counts, self._on_renumbering) if counts else {}
            )
            for run in runs:
                if run.is_wanted:
                    room, history = rooms[run.after], self._scorer.history
                    insertion = Insertion(self._store, key, run.after, room, history)
                    yield from self._link(key, insertion, messages, run.count)
                else:
                    self.taken, self.left_out = self.taken - run.count, self.left_out + run.count
                    list(islice(messages, run.count))
        self._store.add([], self._rules.unsaved)

    def _link(
        self, key: ChannelKey, insertion: Insertion, messages: Iterator[Message], count: int
    ) -> Iterator[list[Assignment]]:
        """Commit one batch at a time, each with a new engine that starts from what is stored."""
        batch = list(islice(messages, min(count, _BATCH)))
        while batch:
            engine = Engine(self._scorer, self._deadline, insertion)
            engine.add(insertion.begin() + batch)
            try:
                if count == len(batch):
                    engine.finish()
                engine.drain()
                engine.save()
            except StaleError:
                continue
            yield insertion.finals
            count -= len(batch)
            batch = list(islice(messages, min(count, _BATCH)))


def _is_chat(message: Message) -> bool:
    """A bot stores no commands, and not every kind of system line."""
    return is_spoken(message) and not (message.text[0] == "!" and parse_command(message.text[1:]))


def _pages(messages: Iterable[Message]) -> Iterator[list[Message]]:
    """Yield the messages that come before a bad line, too."""
    page: list[Message] = []
    try:
        for message in messages:
            page.append(message)
            if len(page) == _BATCH:
                yield page
                page = []
    except InputError:
        yield page
        raise
    yield page
