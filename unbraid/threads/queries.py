"""The queries that people make about a channel. None gets slower as its history grows."""

from collections.abc import Collection, Iterable, Iterator
from datetime import timedelta
from itertools import islice
from typing import NamedTuple

from unbraid.config.threads import ThreadSettings
from unbraid.core.message import ChannelKey, Message, StoredMessage
from unbraid.questions import phrases
from unbraid.storage import queries, search
from unbraid.storage.store import Store
from unbraid.threads.thread import Thread, group, same_person

#: The most messages that a catch-up, or a search for open questions, reads.
MAX_BACK = 5000
#: A greeting this soon before a catch-up is ignored, since the asker has only just come back.
_JUST_RETURNED = timedelta(minutes=10)


class Question(NamedTuple):
    thread: Thread
    stored: StoredMessage
    has_left: bool

    def to_dict(self) -> dict[str, object]:
        fields = {"question": self.stored.to_dict(), "has_left": self.has_left}
        return self.thread.to_dict() | fields


class Hit(NamedTuple):
    thread: Thread
    #: The thread's latest message that has all the words.
    stored: StoredMessage

    def to_dict(self) -> dict[str, object]:
        return self.thread.to_dict() | {"match": self.stored.to_dict()}


class Missed(NamedTuple):
    thread: Thread
    messages: list[StoredMessage]
    is_theirs: bool


class Threads:
    def __init__(self, store: Store, settings: ThreadSettings) -> None:
        self._database = store.database
        self._ignored = frozenset(nick.casefold() for nick in settings.ignore)
        self._open_for = timedelta(hours=settings.open_hours)

    def active(self, key: ChannelKey, limit: int, before: int | None = None) -> list[Thread]:
        """Return conversations whose last message's number is under `before`, latest first."""
        replies, end = queries.replies(self._database, key, before), before or 2**63
        threads = (thread for thread, _ in self._threads_of(key, replies))
        wanted = (t for t in threads if t.is_conversation and t.messages[-1].number < end)
        return list(islice(wanted, limit))

    def find(self, number: int) -> Thread | None:
        """Return a message's thread. The caller must check that the asker may see its channel."""
        if (found := queries.by_number(self._database, number)) is None:
            return None
        return self._load(found.message.key, [found.link.thread]).get(found.link.thread)

    def number_of(self, key: ChannelKey, message_id: str) -> int | None:
        return queries.numbers_of(self._database, key, [message_id]).get(message_id)

    def open_questions(self, key: ChannelKey) -> list[Question]:
        """Return unanswered questions from the channel's last `open_hours`, oldest first."""
        recent = queries.latest(self._database, key, MAX_BACK, self._open_for)
        return questions_in(recent, self._ignored)

    def search(
        self, key: ChannelKey, words: str, limit: int, before: int | None = None
    ) -> list[Hit]:
        """Return the threads in which a message has all the words, latest match first."""
        found = self._threads_of(key, search.matches(self._database, key, words, before))
        return [Hit(*each) for each in islice(found, limit)]

    def catch_up(self, asker: Message) -> tuple[StoredMessage | None, list[Missed]]:
        """Return the asker's last message and the conversations since: theirs, then the busiest."""
        recent = queries.latest(self._database, asker.key, MAX_BACK)
        theirs = (each for each in reversed(recent) if same_person(each.message, asker))
        last = next((each for each in theirs if _counts_as_speaking(each.message, asker)), None)
        since = last.number if last else 0
        ids = {each.link.thread for each in recent if each.number > since and each.link.parent}
        missed = [
            Missed(thread, new, any(same_person(each.message, asker) for each in thread.spoken))
            for thread in self._load(asker.key, ids).values()
            if thread.is_conversation and (new := [m for m in thread.shown if m.number > since])
        ]
        if last:
            return last, sorted(missed, key=lambda each: (not each.is_theirs, -len(each.messages)))
        return None, sorted(missed, key=lambda each: -each.messages[-1].number)

    def _threads_of(
        self, key: ChannelKey, pages: Iterable[list[StoredMessage]]
    ) -> Iterator[tuple[Thread, StoredMessage]]:
        """Yield each thread once, with whichever of its messages comes first in the pages."""
        seen: set[str] = set()
        for page in pages:
            firsts: dict[str, StoredMessage] = {}
            for stored in page:
                if stored.link.thread not in seen:
                    firsts.setdefault(stored.link.thread, stored)
            seen.update(firsts)
            threads = self._load(key, firsts)
            # A provisional link may have moved between the two reads, leaving its thread empty.
            yield from ((threads[name], first) for name, first in firsts.items() if name in threads)

    def _load(self, key: ChannelKey, names: Iterable[str]) -> dict[str, Thread]:
        return group(queries.in_threads(self._database, key, list(names)), self._ignored)


def questions_in(recent: list[StoredMessage], ignored: Collection[str] = ()) -> list[Question]:
    """Find the open questions among a channel's latest messages, leaving out repeats."""
    gone = _departures(recent)
    questions: dict[tuple[str, str], Question] = {}
    for thread in group(recent, ignored).values():
        if question := thread.open_question:
            asker = question.message.speaker
            questions.setdefault((asker, thread.title), Question(thread, question, gone[asker]))
    return list(questions.values())


def _departures(recent: list[StoredMessage]) -> dict[str, bool]:
    """Return whether each nick's last user has left, under that nick or a later one."""
    gone: dict[str, bool] = {}
    for message in (stored.message for stored in reversed(recent)):
        event = message.text if message.kind == "system" else ""
        renamed = phrases.new_nick(event)
        has_left = gone.get(renamed, False) if renamed else phrases.says_left(event)
        gone.setdefault(message.speaker, has_left)
    return gone


def _counts_as_speaking(message: Message, asker: Message) -> bool:
    arriving = asker.time - message.time < _JUST_RETURNED and phrases.is_greeting(message.text)
    return message.kind != "system" and not arriving
