"""The queries that people make about threads. They read the derived tables, not whole threads."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Any

from unbraid.config.threads import ThreadSettings
from unbraid.core.message import ChannelKey, StoredMessage, fold
from unbraid.core.presence import new_nick, says_left
from unbraid.questions import model, phrases
from unbraid.storage import exporting, queries, search, thread_queries
from unbraid.storage.database import AnyRow
from unbraid.storage.derived.channel import END, ChannelView
from unbraid.storage.derived.questions import read_case
from unbraid.storage.store import Store
from unbraid.threads.similar import SimilarFinder
from unbraid.threads.thread import Hit, OpenQuestion, Outcome, Thread

#: This is before every message.
EVER = datetime(1, 1, 2, tzinfo=UTC)
_PAGE = 1000


class Threads:
    """`batches.py` overrides the methods that read one channel, to read many at once."""

    def __init__(self, store: Store, settings: ThreadSettings) -> None:
        self.database = store.database
        #: The folded nicks that are treated as bots.
        self.ignored = frozenset(fold(nick) for nick in settings.ignore)
        self.finder = SimilarFinder(store.database, settings.encoder)
        self._open_for = timedelta(hours=settings.open_hours)
        self._finished_after = timedelta(minutes=settings.finish_minutes)

    def active(
        self, key: ChannelKey, limit: int | None, before: int | None = None, after: int = 0
    ) -> list[Thread]:
        """Return conversations whose last messages are between two numbers, the latest first."""

        def each_thread(before: int | None) -> Iterator[Thread]:
            size = min(limit or _PAGE, _PAGE)
            while rows := thread_queries.latest(self.database, key, size, before, after):
                yield from self.conversations(rows)
                before = rows[-1].last_number

        return list(islice(each_thread(before), limit))

    def active_since(self, key: ChannelKey, time: datetime) -> list[Thread]:
        after = queries.last_before(self.database, key, time)
        return [each for each in self.active(key, None, after=after) if each.last_time >= time]

    def find(self, number: int) -> Thread | None:
        """Return a message's thread. The caller must check that the asker may see its channel."""
        found = queries.by_number(self.database, number)
        return found and self.threads_of([found])[found.number]

    def threads_of(self, found: Iterable[StoredMessage]) -> dict[int, Thread]:
        """Return each message's thread, by the message's number."""
        by_channel: dict[ChannelKey, list[StoredMessage]] = {}
        for stored in found:
            by_channel.setdefault(stored.message.key, []).append(stored)
        threads: dict[int, Thread] = {}
        for key, its in by_channel.items():
            rows = self._named(key, {each.link.thread for each in its})
            named = {row.thread: self._thread(row) for row in rows}
            threads |= {each.number: named.get(each.link.thread) or _alone(each) for each in its}
        return threads

    def messages(self, thread: Thread, after: int = 0) -> Iterator[StoredMessage]:
        """Yield a thread's shown messages, in order of arrival."""
        size = 50
        while page := queries.in_thread(self.database, thread.key, thread.id, after, size, True):
            yield from page
            after, size = page[-1].number, _PAGE

    def number_of(self, key: ChannelKey, message_id: str) -> int | None:
        return queries.numbers_of(self.database, key, [message_id]).get(message_id)

    def answer_of(self, thread: Thread) -> StoredMessage | None:
        answer = thread.outcome and thread.outcome.answer
        number = self.number_of(thread.key, answer) if answer else None
        return queries.by_number(self.database, number) if number else None

    def outcomes(self, found: list[StoredMessage]) -> dict[int, Outcome]:
        """Return the outcome of each message that is a question, by its number."""
        rows = thread_queries.question_rows(self.database, (each.number for each in found))
        return {each.number: each for each in sorted(filter(None, map(self._outcome, rows)))}

    def about(self, found: list[StoredMessage]) -> list[Thread]:
        """Return each message's thread, which is described by the message if that is a question."""
        outcomes, threads = self.outcomes(found), self.threads_of(found)
        return [
            threads[each.number].about(each, outcome)
            if (outcome := outcomes.get(each.number))
            else threads[each.number]
            for each in found
        ]

    def open_since(self, key: ChannelKey) -> datetime:
        """Return the time that is `open_hours` before the channel's last message."""
        return datetime.fromtimestamp(self._last_clock(key), UTC) - self._open_for

    def open_questions(
        self, key: ChannelKey, since: datetime | None = None, after: int = 0
    ) -> Iterator[OpenQuestion]:
        """Yield the open questions that come after a number, oldest first, without repeats."""
        start, seen = (since or self.open_since(key)).timestamp(), set()
        for row, each in self._open(key, start, after):
            if row.marked or (row.asker, each.thread.title) not in seen:
                seen.add((row.asker, each.thread.title))
                yield each

    def has_open_before(self, key: ChannelKey, time: datetime) -> bool:
        return thread_queries.has_open_before(self.database, key, time.timestamp())

    def search(
        self, key: ChannelKey, words: str, limit: int, before: int | None = None
    ) -> list[Hit]:
        return self.search_in([key], words, limit, before)

    def search_in(
        self, keys: Collection[ChannelKey] | None, words: str, limit: int, before: int | None
    ) -> list[Hit]:
        """Return the threads in which a message has all the words, latest match first."""
        firsts: dict[tuple[ChannelKey, str], StoredMessage] = {}
        for page in self._matches(keys, words, before):
            for stored in page:
                firsts.setdefault((stored.message.key, stored.link.thread), stored)
            if len(firsts) >= limit:
                break
        threads = self.threads_of(found := list(firsts.values())[:limit])
        return [Hit(threads[each.number], each) for each in found]

    def conversations(self, rows: Iterable[AnyRow]) -> Iterator[Thread]:
        """Convert rows of conversations, leaving out those that need an ignored nick to be one."""
        return (thread for thread in map(self._thread, rows) if thread.is_conversation)

    def activity(
        self, key: ChannelKey, since: float, until: float
    ) -> tuple[Sequence[AnyRow], list[list[Any]]]:
        """Return a period's hours, and the columns of its questions that statistics need."""
        hours = thread_queries.hourly(self.database, key, since, until)
        return hours, thread_queries.outcomes(self.database, key, since, until, bool(self.ignored))

    def first_messages(self, key: ChannelKey) -> Iterator[tuple[list[StoredMessage], int]]:
        return exporting.first_messages(self.database, key)

    def in_threads(self, key: ChannelKey, names: Collection[str]) -> list[StoredMessage]:
        return exporting.in_threads(self.database, key, list(names))

    def _named(self, key: ChannelKey, names: Collection[str]) -> list[AnyRow]:
        return thread_queries.named(self.database, key, names)

    def _last_clock(self, key: ChannelKey) -> float:
        return queries.last_clock(self.database, key)

    def _matches(
        self, keys: Collection[ChannelKey] | None, words: str, before: int | None
    ) -> Iterator[list[StoredMessage]]:
        return search.matches(self.database, keys, words, before)

    def _open(
        self, key: ChannelKey, since: float, after: int
    ) -> Iterator[tuple[AnyRow, OpenQuestion]]:
        while rows := thread_queries.open_questions(
            self.database, key, since, after, _PAGE, answered_too=bool(self.ignored)
        ):
            yield from self._still_open(rows)
            after = rows[-1].question

    def _still_open(self, rows: Sequence[AnyRow]) -> Iterator[tuple[AnyRow, OpenQuestion]]:
        outcomes = {row.question: self._outcome(row) for row in rows}
        rows = [row for row in rows if (o := outcomes[row.question]) and o.status == "open"]
        numbers = {number for row in rows for number in (row.question, row.last_line)}
        found = queries.by_numbers(self.database, numbers)
        threads = self.threads_of(found[r.question] for r in rows if r.question in found)
        for row in (row for row in rows if row.question in found):
            stored = found[row.question]
            thread = threads[row.question].about(stored, outcomes[row.question])
            yield row, OpenQuestion(thread, stored, self._has_left(found.get(row.last_line)))

    def _thread(self, row: AnyRow) -> Thread:
        people = [name for name in row.participants if fold(name) not in self.ignored]
        outcome, spoken = self._outcome(row), row.spoken - len(row.participants) + len(people)
        return Thread(
            key=ChannelKey(row.origin, row.channel),
            id=row.thread,
            number=row.number,
            last_number=row.last_number,
            title=row.title,
            participants=people,
            size=row.size,
            first_time=row.first_time,
            last_time=row.last_time,
            finished=datetime.now(UTC) - row.last_time >= self._finished_after,
            is_conversation=bool((row.is_exchange and people[1:]) or (outcome and spoken > 1)),
            outcome=outcome,
        )

    def _outcome(self, row: AnyRow) -> Outcome | None:
        """The tables know no settings, so a question that an ignored nick answered is rejudged."""
        if row.question is None or fold(row.asker) in self.ignored:
            return None
        status, answer = row.status, row.answer
        if (
            not row.marked
            and fold(row.helper or "") in self.ignored
            and (question := queries.by_number(self.database, row.question))
        ):
            with self.database.reading() as connection:
                case = read_case(ChannelView(connection, question.message.key, END), question)
            kept = [m for m in case.evidence if fold(m.message.speaker) not in self.ignored]
            (verdict,) = model.judge([case._replace(evidence=kept)])
            status, answer = verdict.status, verdict.answer and verdict.answer.message.id
        return Outcome(row.question, row.id, row.asker, status, answer, row.marked)

    def _has_left(self, last_line: StoredMessage | None) -> bool:
        """Whether the person with this last line has left, under that nick or a later one."""
        while last_line and last_line.message.kind == "system":
            if not (nick := new_nick(last_line.message)):
                return says_left(last_line.message)
            rows = self.database.read(
                queries.last_line_of(nick, last_line.message.key, last_line.number)
            )
            last_line = queries.by_number(self.database, rows[0].seq) if rows else None
        return False


def _alone(stored: StoredMessage) -> Thread:
    """Describe a message whose thread has no row, such as a join."""
    message, number = stored.message, stored.number
    place, title = (message.key, stored.link.thread, number, number), phrases.as_title(message.text)
    return Thread(*place, title, [], size=0, first_time=message.time, last_time=message.time)
