"""Adds logs to the histories of named channels, so that each message is stored once, in its place.

It first reads the logs into a plan for each channel. It then makes room for all of a plan's runs
at once, and links each run after what precedes it.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

from msgspec.structs import replace

from unbraid.core.deadline import Deadline
from unbraid.core.delivery import Delivery
from unbraid.core.errors import InputError, UnusableLogError
from unbraid.core.message import Assignment, ChannelKey, Message
from unbraid.core.scorer import Scorer
from unbraid.runtime.engine import Engine
from unbraid.runtime.overlap import SPAN
from unbraid.runtime.plan import Plan
from unbraid.runtime.repeats import RepeatCheck
from unbraid.runtime.replay import warn_of_too_old
from unbraid.runtime.times import TimeCheck
from unbraid.storage import channels
from unbraid.storage.derived.filling import OnProgress
from unbraid.storage.insertion import Insertion, StaleError
from unbraid.storage.intake import receive
from unbraid.storage.numbering import make_room
from unbraid.storage.store import Store
from unbraid.storage.temporary import TemporaryStore

_BATCH = 1000


class Import:
    """Is used like `Replay`, but yields only the new messages, once the last log is read."""

    def __init__(
        self,
        scorer: Scorer[Any],
        deadline: Deadline,
        store: Store,
        destination: Callable[[ChannelKey], ChannelKey],
        trusts_times: bool,
        on_renumbering: OnProgress,
    ) -> None:
        self._scorer, self._deadline, self._store = scorer, deadline, store
        self._destination, self._trusts_times = destination, trusts_times
        self._on_renumbering = on_renumbering
        self._rules, self._live = store.rules(), channels.live(store.database)
        self._plans: dict[ChannelKey, Plan] = {}
        self._aside = TemporaryStore()
        self._repeat_check = RepeatCheck()
        self._keys: set[ChannelKey] = set()
        #: How many messages were read; and how many of those were stored already, or left out.
        self.taken = self.kept = self.left_out = 0

    @property
    def added(self) -> int:
        return self.taken - self.kept - self.left_out

    def play(
        self, name: str, messages: Iterable[Message], streaming: bool = False, last: bool = True
    ) -> Iterator[list[Assignment]]:
        """At a bad line, the messages before it are stored and the error is raised."""
        waiting: dict[ChannelKey, list[Message]] = {}
        latest: dict[ChannelKey, float] = {}
        too_old, messages = 0, TimeCheck(name).correct(messages)
        try:
            for count, message in enumerate(map(self._readdress, messages), 1):
                key, time = message.key, message.time.timestamp()
                if self._rules.is_too_old(message):
                    too_old += 1
                    continue
                if self._goes_back(key, time, latest.get(key)):
                    self._plan(name, waiting)
                    yield from self._store_all()
                    latest.clear()
                latest[key] = max(time, latest.get(key, time))
                waiting.setdefault(key, []).append(message)
                if count % _BATCH == 0:
                    self._plan(name, waiting)
            self._plan(name, waiting)
        except UnusableLogError:
            raise
        except InputError:
            self._plan(name, waiting)
            yield from self._store_all()
            raise
        warn_of_too_old(name, too_old, self._rules)
        if last:
            yield from self._store_all()
            self._repeat_check.warn(self._store.database)

    def summary(self) -> str:
        only = min(self._keys) if len(self._keys) == 1 else None
        place = f"{only.channel} of {only.origin}" if only else f"{len(self._keys):,} channels"
        summary = f"added {self.added:,} message(s) to {place}; {self.kept:,} were stored already"
        if self.left_out:
            summary += (
                f", and {self.left_out:,} were commands or system lines that the bot left out"
            )
        return summary

    def _readdress(self, message: Message) -> Message:
        origin, channel = self._destination(message.key)
        return self._rules.apply_opt_outs(replace(message, origin=origin, channel=channel))

    def _goes_back(self, key: ChannelKey, time: float, latest: float | None) -> bool:
        """Whether a line may repeat what is planned, given the `latest` time of its own log."""
        if latest is not None:
            return time < latest - SPAN
        return key in self._plans and time <= self._plans[key].overlap.clock

    def _plan(self, name: str, waiting: dict[ChannelKey, list[Message]]) -> None:
        for key in list(waiting):
            lines = waiting.pop(key)
            if key not in self._plans:
                database, is_live = self._store.database, key in self._live
                self._plans[key] = Plan(
                    database, self._aside, lines[0], is_live, self._trusts_times
                )
            self._plans[key].add(name, lines)
            self.taken += len(lines)
            for line in lines if self._plans[key].is_new else ():
                self._repeat_check.add(line)

    def _store_all(self) -> Iterator[list[Assignment]]:
        plans, self._plans, self._aside = self._plans, {}, TemporaryStore()
        self._keys.update(plans)
        self.kept += sum(plan.kept for plan in plans.values())
        for plan in plans.values():
            yield from self._store_plan(plan)
        self._store.add([], self._rules.unsaved)

    def _store_plan(self, plan: Plan) -> Iterator[list[Assignment]]:
        key, messages, database = plan.key, plan.messages(), self._store.database
        if plan.edits:
            receive(database, [Delivery(key.origin, edits=plan.edits)])
        counts = {run.after: run.count for run in plan.runs if not run.is_left_out}
        rooms = make_room(database, key, counts, self._on_renumbering) if counts else {}
        for run in plan.runs:
            if run.is_left_out:
                self.left_out += run.count
                deque(islice(messages, run.count), maxlen=0)
            else:
                room, history = rooms[run.after], self._scorer.history
                insertion = Insertion(self._store, key, run.after, room, history)
                yield from self._link(insertion, messages, run.count)

    def _link(
        self, insertion: Insertion, messages: Iterator[Message], count: int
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
