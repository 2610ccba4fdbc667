"""The tools. An assistant is shown each one's docstring as its description.

Every channel and number that the assistant asks for is looked up in `Visible`, so a hidden one gets
the same answer as one that is not stored.
"""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import islice

from unbraid.assistant import arguments, results
from unbraid.assistant.arguments import Channel, Limit, Next, Number, Since, Until
from unbraid.assistant.results import Message, fitting, next_page, note
from unbraid.core.errors import InputError, NotFoundError
from unbraid.core.message import ChannelKey, StoredMessage, called, fold
from unbraid.storage import queries, search, thread_queries
from unbraid.threads.asked_before import asked_before
from unbraid.threads.queries import Threads
from unbraid.threads.thread import Thread
from unbraid.threads.visible import Visible

#: A tool that queries channels one by one reads at most this many in a call.
MAX_CHANNELS = 100


class Tools:
    def __init__(self, threads: Threads, visible: Visible) -> None:
        self._threads, self._visible, self._database = threads, visible, threads.database

    def all(self) -> list[Callable[..., results.Result]]:
        finding = self.list_channels, self.search, self.similar, self.open_questions, self.digest
        return [*finding, self.read_thread, self.read_message]

    def list_channels(
        self, channel: arguments.NamePart = None, limit: Limit = 50, start: Next = None
    ) -> results.Channels:
        """List the channels that you can read, each with the time of its last message."""
        titles, part, start = self._visible.titles(), fold(channel or ""), start or 0
        keys = [k for k in titles if part in fold(k.channel) or part in fold(titles[k])]
        shown = fitting(
            results.Channel(
                origin=key.origin,
                channel=key.channel,
                title=titles[key],
                last_time=datetime.fromtimestamp(queries.last_clock(self._database, key), UTC),
            )
            for key in keys[start : start + limit]
        )
        end = start + len(shown) if start + len(shown) < len(keys) else None
        more = next_page("channels", "start", end)
        return results.Channels(note=more, next=end, total=len(keys), channels=shown)

    def search(
        self,
        words: arguments.Words,
        channel: Channel = None,
        limit: Limit = 10,
        before: Next = None,
    ) -> results.Hits:
        """Find the threads in which one message has all the words, the latest first.

        Use a few distinctive words, such as a name or part of an error message. For a whole
        question, use `similar`. A later page may repeat a thread.
        """
        search.words_of(words)  # This refuses a bad query even if there is no channel to search.
        keys, skipped = self._some_channels(channel)
        found = [hit for key in keys for hit in self._threads.search(key, words, limit + 1, before)]
        found.sort(key=lambda hit: -hit.stored.number)
        shown = fitting(self._hit(*hit) for hit in found[:limit])
        end = shown[-1].match.number if found[len(shown) :] else None
        said = note(_texts(shown), next_page("threads", "before", end), skipped)
        return results.Hits(note=said, next=end, threads=shown)

    def similar(
        self, question: arguments.Question, channel: Channel = None, limit: Limit = 5
    ) -> results.SimilarThreads:
        """Find earlier threads that ask the same as a question, with their answers, best first."""
        only = self._visible.only()
        keys = self._channels(channel) if channel else only
        found = asked_before(self._threads, question, keys, limit + 1, visible=only)
        shown = fitting(self._hit(each.thread, each.match) for each in found[:limit])
        can_grow = len(shown) == limit < arguments.MAX_LIMIT
        advice = "raise `limit`" if can_grow else "give a `channel` or a more exact question"
        more = (
            f"Weaker matches are left out. For others, {advice}." if found[len(shown) :] else None
        )
        return results.SimilarThreads(note=note(_texts(shown), more), threads=shown)

    def read_thread(
        self, number: Number, channel: Channel = None, limit: Limit = 50, after: Next = None
    ) -> results.WholeThread:
        """Read the thread that a message belongs to, from its start, a page at a time."""
        (thread,) = self._threads.threads_of([self._message(number, channel)]).values()
        if not thread.size:
            raise InputError(f"nobody speaks in the thread of message {number}")
        about = results.Thread.of(thread, self._threads.answer_of(thread))
        found = queries.in_thread(
            self._database, thread.key, thread.id, after or 0, limit + 1, True
        )
        messages = (Message.of(each, results.IN_THREAD) for each in found[:limit])
        shown = fitting(messages, results.MAX_LISTED - results.size_of(about))
        end = shown[-1].number if found[len(shown) :] else None
        said = note([*shown, about.answer_message], next_page("messages", "after", end))
        return results.WholeThread(note=said, next=end, thread=about, messages=shown)

    def read_message(
        self, number: Number, channel: Channel = None, start: Next = None
    ) -> results.MessagePart:
        """Read a long message that another tool has cut, a part at a time."""
        if (stored := self._message(number, channel)).message.kind == "system":
            raise InputError(f"message {number} is a system line, such as a join")
        message = Message.of(stored, results.ALONE, start or 0)
        end = (start or 0) + results.ALONE if message.characters_left else None
        return results.MessagePart(note=next_page("parts", "start", end), next=end, message=message)

    def open_questions(
        self,
        channel: Channel = None,
        since: Since = None,
        until: Until = None,
        limit: Limit = 20,
        after: Next = None,
    ) -> results.Questions:
        """List the questions that still have no answer, oldest first.

        Without `since`, it covers the day before `until`, or else each channel's last day.
        """
        starts, end, skipped = self._periods(channel, since, until)
        shown, last = self._open(starts, end, limit, after or 0, results.MAX_LISTED)
        older = None
        if not since and any(self._threads.has_open_before(*each) for each in starts.items()):
            older = "Older questions are open too: for those, give `since`."
        more = next_page("questions", "after", last)
        said = note((each.question for each in shown), more, older, skipped)
        return results.Questions(note=said, next=last, questions=shown)

    def digest(
        self,
        channel: Channel = None,
        since: Since = None,
        until: Until = None,
        limit: Limit = 20,
        before: Next = None,
    ) -> results.Digest:
        """Give a period's conversations with their answers, latest first, and its open questions.

        Without `since`, it covers the day before `until`, or else each channel's last day. Only
        the first page has the open questions.
        """
        starts, end, skipped = self._periods(channel, since, until)
        questions, last_question = self._open(
            {} if before else starts, end, limit, 0, results.MAX_LISTED // 3
        )
        found = [t for each in starts.items() for t in self._active(*each, end, limit + 1, before)]
        found.sort(key=lambda thread: -thread.last_number)
        shown = fitting(
            (results.Thread.of(each, self._threads.answer_of(each)) for each in found[:limit]),
            results.MAX_LISTED - sum(map(results.size_of, questions)),
        )
        last = found[len(shown) - 1].last_number if found[len(shown) :] else None
        texts = [each.question for each in questions] + [each.answer_message for each in shown]
        more = f"More questions are open: call `open_questions` with after={last_question}."
        said = note(
            texts, next_page("threads", "before", last), more if last_question else None, skipped
        )
        return results.Digest(note=said, next=last, threads=shown, questions=questions)

    def _channels(self, name: str | None) -> list[ChannelKey]:
        if not name:
            return self._visible.channels()
        if not (keys := called(name, self._visible.titles())):
            raise NotFoundError("no such channel; `list_channels` gives those that you can read")
        return keys

    def _some_channels(self, name: str | None) -> tuple[list[ChannelKey], str | None]:
        """Return the channels to query one by one, and a sentence that says if any is left out."""
        if len(keys := set(self._channels(name))) <= MAX_CHANNELS:
            return list(keys), None
        latest = [key for key in thread_queries.by_activity(self._database) if key in keys]
        return latest[:MAX_CHANNELS], (
            f"Only the {MAX_CHANNELS} most recently active of {len(keys):,} channels were read. "
            "For another, give its name as `channel`."
        )

    def _message(self, number: int, channel: str | None) -> StoredMessage:
        stored = self._visible.message(number)
        if channel and stored.message.key not in self._channels(channel):
            raise NotFoundError(f"message {number} is not in that channel")
        return stored

    def _hit(self, thread: Thread, match: StoredMessage) -> results.Hit:
        return results.Hit.of(thread, self._threads.answer_of(thread), match=Message.of(match))

    def _periods(
        self, channel: str | None, since: str | None, until: str | None
    ) -> tuple[dict[ChannelKey, datetime], datetime | None, str | None]:
        """Return the period's start in each channel, its end, and what `_some_channels` says."""
        start, end = arguments.period(since, until)
        start = start or (end and end - timedelta(days=1))
        keys, skipped = self._some_channels(channel)
        return {key: start or self._threads.open_since(key) for key in keys}, end, skipped

    def _open(
        self,
        starts: dict[ChannelKey, datetime],
        end: datetime | None,
        limit: int,
        after: int,
        room: int,
    ) -> tuple[list[results.Question], int | None]:
        """Return a page of open questions, and its last number if there are more."""
        found = []
        for key, start in starts.items():
            # Questions come in order of arrival, which is not quite the order of their times.
            last = queries.last_before(self._database, key, end) if end else None
            its = islice(self._threads.open_questions(key, start, after), limit + 1)
            found += [each for each in its if last is None or each.stored.number <= last]
        found.sort(key=lambda each: each.stored.number)
        shown = fitting(map(results.Question.of, found[:limit]), room)
        return shown, shown[-1].question.number if found[len(shown) :] else None

    def _active(
        self, key: ChannelKey, start: datetime, end: datetime | None, limit: int, before: int | None
    ) -> Iterator[Thread]:
        """Yield a period's latest `limit` or more conversations, of those that end `before`."""
        if end:
            last = queries.last_before(self._database, key, end)
            ongoing = self._threads.conversations(thread_queries.ongoing(self._database, key, last))
            yield from (each for each in ongoing if not before or each.last_number < before)
            before = min(before or last + 1, last + 1)
        after = queries.last_before(self._database, key, start)
        yield from self._threads.active(key, limit, before, after)


def _texts(hits: list[results.Hit]) -> list[Message | None]:
    return [message for hit in hits for message in (hit.match, hit.answer_message)]
