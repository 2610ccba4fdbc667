"""Queries the database, and returns the API's JSON shapes. Every method blocks.

Routes get chat only from here, and every channel and number that they ask for is looked up in
`Visible`. A hidden one gets the same answer as one that is not stored.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import datetime
from itertools import islice
from typing import Any

import msgspec

from unbraid.core.errors import InputError, NotFoundError
from unbraid.core.message import ChannelKey, StoredMessage, composed, prefer_exact
from unbraid.storage import changes, events, marks, queries
from unbraid.storage.changes import Cursor
from unbraid.storage.corrections import set_parent
from unbraid.storage.store import Store
from unbraid.threads.asked_before import asked_before
from unbraid.threads.batches import each_channel
from unbraid.threads.events import describe_event
from unbraid.threads.period import Period
from unbraid.threads.queries import Threads
from unbraid.threads.stats import stats_of
from unbraid.threads.thread import Thread
from unbraid.threads.visible import Visible
from unbraid.web.redaction import redacted

Json = dict[str, Any]
_MAX_CHANGES = 200
#: A list ends early rather than take more bytes of JSON than this, but it has at least one item.
MAX_PAGE_BYTES = 2_000_000


class Reader:
    def __init__(self, store: Store, threads: Threads, read_only: Visible | None = None) -> None:
        self.database = store.database
        self.is_read_only = read_only is not None
        self._visible = read_only or Visible(store)
        self._threads = threads

    def channels(self) -> Json:
        found = [key._asdict() | {"title": title} for key, title in self._visible.titles().items()]
        return {"channels": found, "read_only": self.is_read_only}

    def key(self, channel: str, origin: str | None) -> ChannelKey:
        channel = self.stored_name(channel, origin)
        if origin is None:
            keys = [key for key in self._visible.channels() if key.channel == channel]
        else:
            keys = [key for key in [ChannelKey(origin, channel)] if key in self._visible]
        if len(keys) > 1:
            raise InputError("several origins have a channel of that name; give `origin`")
        if not keys:
            raise NotFoundError("no such channel")
        return keys[0]

    def stored_name(self, channel: str, origin: str | None) -> str:
        """Return a channel's name in the Unicode form in which it is stored."""
        known, name = () if channel.isascii() else self._visible.channels(), composed(channel)
        alike = [k for k in known if origin in (None, k.origin) and composed(k.channel) == name]
        return prefer_exact(channel, alike)[0].channel if alike else channel

    def keys(self, channel: str | None, origin: str | None) -> list[ChannelKey] | None:
        """Return the one channel that is named, or all of an origin's, or None to mean all."""
        if channel is not None:
            return [self.key(channel, origin)]
        if origin is not None:
            return [key for key in self._visible.channels() if key.origin == origin]
        return self._visible.only()

    def messages(
        self,
        key: ChannelKey,
        limit: int,
        before: int | None,
        after: int | None,
        since: datetime | None,
    ) -> Json:
        cursor = self.cursor()  # read first, so that /events misses no change after this page
        if since:
            after = max(after or 0, queries.last_before(self.database, key, since))
        found = queries.page(self.database, key, limit + 1, before, after)
        return self._page_of_messages(found, limit, backwards=after is None) | {"cursor": cursor}

    def message(self, number: int) -> Json:
        return self._described([self._visible.message(number)])[0]

    def correct(
        self,
        number: int,
        parent: int | None,
        expected: Collection[int | None],
        before_commit: Callable[[], None],
    ) -> Json:
        return {"changed": set_parent(self.database, number, parent, expected, before_commit)}

    def threads(self, key: ChannelKey, limit: int, before: int | None) -> Json:
        found = self._threads.active(key, limit + 1, before)
        shown = self._fitting(self._with_answers(found[:limit]))
        next_page = found[len(shown) - 1].last_number if found[len(shown) :] else None
        return {"threads": shown, "next": next_page}

    def thread(self, number: int, limit: int, after: int, before: int | None) -> Json:
        cursor = self.cursor()
        (thread,) = self._threads.threads_of([self._visible.message(number)]).values()
        if before is None:
            found = queries.in_thread(self.database, thread.key, thread.id, after, limit + 1)
        else:
            found = queries.last_in_thread(
                self.database, thread.key, thread.id, after, before, limit + 1
            )
        page = self._page_of_messages(found, limit, backwards=before is not None)
        shown = {each["number"] for each in page["messages"]}
        asking = queries.by_numbers(
            self.database, [thread.outcome.number] if thread.outcome else []
        )
        outcomes = self._threads.outcomes([each for each in found if each.number in shown]).values()
        answers = {each.answer for each in outcomes if each.answer}
        numbers = queries.numbers_of(self.database, thread.key, answers)
        return self._with_answers([thread])[0] | {
            "question_message": next(iter(self._described([*asking.values()])), None),
            **page,
            "questions": [
                each._asdict() | {"answer_number": numbers.get(each.answer or "")}
                for each in outcomes
            ],
            "cursor": cursor,
        }

    def questions(self, key: ChannelKey, since: datetime | None, limit: int, after: int) -> Json:
        since = since or self._threads.open_since(key)
        found = list(islice(self._threads.open_questions(key, since, after), limit + 1))
        asked = zip(found, self._described([each.stored for each in found[:limit]]), strict=False)
        shown = self._fitting(each.to_dict() | {"question": stored} for each, stored in asked)
        return {
            "questions": shown,
            "next": found[len(shown) - 1].stored.number if found[len(shown) :] else None,
            "since": since,
            "has_older": self._threads.has_open_before(key, since),
        }

    def mark(self, number: int, mark: marks.Mark | None) -> Json:
        question = marks.set_mark(self.database, number, mark)
        found = list(queries.by_numbers(self.database, [question]).values())
        return self._threads.about(found)[0].to_dict()

    def stats(
        self,
        keys: list[ChannelKey] | None,
        by: Period,
        since: datetime | None,
        until: datetime | None,
    ) -> Json:
        keys = self._visible.channels() if keys is None else keys
        channels = each_channel(self._threads, keys)
        periods = (each for channel in channels for each in stats_of(*channel, by, since, until))
        return {"periods": [each.to_dict() for each in periods]}

    def search(
        self, keys: list[ChannelKey] | None, words: str, limit: int, before: int | None
    ) -> Json:
        found = self._threads.search_in(keys, words, limit + 1, before)
        threads = self._with_answers([each.thread for each in found[:limit]])
        hits = zip(threads, self._described([each.stored for each in found[:limit]]), strict=True)
        shown = self._fitting(each | {"match": stored} for each, stored in hits)
        next_page = found[len(shown) - 1].stored.number if found[len(shown) :] else None
        return {"threads": shown, "next": next_page}

    def similar(
        self, keys: list[ChannelKey] | None, text: str, limit: int, before: int | None
    ) -> Json:
        threads = []
        for each in asked_before(self._threads, text, keys, limit, before, self._visible.only()):
            match, *answer = self._described([each.match, *filter(None, [each.answer])])
            fields = {"match": match, "answer_message": answer[0] if answer else None}
            threads.append(each.to_dict() | fields | {"is_close": each.is_close})
        return {"threads": self._fitting(threads)}

    def cursor(self) -> str:
        return str(changes.latest(self.database))

    def changes(self, cursor: int | None, origin: str | None, channel: str | None) -> Json:
        """Return the messages that changed after the cursor, or else ask for a reload."""
        latest = changes.latest(self.database)
        start = latest if cursor is None else cursor
        if channel and start < latest:
            channel = self.stored_name(channel, origin)
        found = (
            self.changed_messages(Cursor(start), origin, channel, _MAX_CHANGES + 1)
            if start < latest
            else []
        )
        # This is read after the counter, so that no revision before the new cursor is missed.
        is_revised = changes.last_revision(self.database) > start and cursor is not None
        fitting = self._fitting(message for _, message in found[:_MAX_CHANGES])
        must_reload = is_revised or start > latest or len(fitting) < len(found)
        messages = [] if must_reload else fitting
        return {"messages": messages, "reload": must_reload, "cursor": str(latest)}

    def changed_messages(
        self, cursor: Cursor, origin: str | None, channel: str | None, limit: int
    ) -> list[tuple[Cursor, Json]]:
        found = changes.since(self.database, cursor, origin, channel, limit, self._visible.only())
        described = self._described([stored for _, stored in found])
        return [(place, each) for (place, _), each in zip(found, described, strict=True)]

    def events(
        self, cursor: Cursor, origin: str | None, channel: str | None, limit: int
    ) -> list[tuple[Cursor, Json | None]]:
        found = events.since(self.database, cursor, origin, channel, limit, self._visible.only())
        return [(place, describe_event(self._threads, event)) for place, event in found]

    def _fitting(self, items: Iterable[Json]) -> list[Json]:
        """Return the first items, as many as fit into a page."""
        kept: list[Json] = []
        room = MAX_PAGE_BYTES
        for item in items:
            room -= len(msgspec.json.encode(redacted(item) if self.is_read_only else item))
            if room < 0 and kept:
                break
            kept.append(item)
        return kept

    def _page_of_messages(self, found: list[StoredMessage], limit: int, backwards: bool) -> Json:
        """`found` is oldest first, as the page is. Going `backwards`, the page has its end."""
        step = -1 if backwards else 1
        shown = self._fitting(self._described(found[::step][:limit]))
        next_page = shown[-1]["number"] if found[len(shown) :] else None
        return {"messages": shown[::step], "next": next_page}

    def _with_answers(self, threads: Sequence[Thread]) -> list[Json]:
        answers: defaultdict[ChannelKey, set[str]] = defaultdict(set)
        for thread in threads:
            answers[thread.key].update(filter(None, [thread.outcome and thread.outcome.answer]))
        by_key = (queries.numbers_of(self.database, key, ids) for key, ids in answers.items())
        stored = queries.by_numbers(self.database, (n for each in by_key for n in each.values()))
        found = {
            (m["origin"], m["channel"], m["id"]): m for m in self._described([*stored.values()])
        }
        return [
            fields | {"answer_message": found.get((*thread.key, fields["answer"]))}
            for thread in threads
            for fields in [thread.to_dict()]
        ]

    def _described(self, found: Sequence[StoredMessage]) -> list[Json]:
        wanted: defaultdict[ChannelKey, set[str]] = defaultdict(set)
        for stored in found:
            wanted[stored.message.key].update(
                filter(None, (stored.link.parent, stored.link.thread))
            )
        numbers = {key: queries.numbers_of(self.database, key, ids) for key, ids in wanted.items()}
        return [_describe(stored, numbers[stored.message.key]) for stored in found]


def _describe(stored: StoredMessage, numbers: dict[str, int]) -> Json:
    """`numbers` maps the ids of the message's parent and thread to their numbers."""
    parent, thread = numbers.get(stored.link.parent or ""), numbers.get(stored.link.thread)
    return stored.to_dict() | {"parent_number": parent, "thread_number": thread}
