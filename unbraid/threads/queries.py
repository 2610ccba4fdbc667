"""The questions that people ask of a channel. None takes longer as its history grows."""

from collections.abc import Collection, Iterable, Iterator
from datetime import timedelta
from itertools import islice
from typing import NamedTuple

from unbraid.config.threads import ThreadSettings
from unbraid.core.message import ChannelKey, Message, StoredMessage
from unbraid.storage import queries, search
from unbraid.storage.store import Store
from unbraid.threads import phrases
from unbraid.threads.thread import Thread, group, same_person

#: How many messages back a catch-up, or the look for open questions, goes at most.
MAX_BACK = 5000
#: A hello so soon before a catch-up is the asker coming back, and not when they last spoke.
_ARRIVING = timedelta(minutes=10)


class Question(NamedTuple):
    thread: Thread
    stored: StoredMessage
    has_left: bool

    def to_dict(self) -> dict[str, object]:
        return self.thread.to_dict() | {
            "question": self.stored.to_dict(),
            "has_left": self.has_left,
        }


class Hit(NamedTuple):
    thread: Thread
    #: Its latest message that has the words.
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
        """Conversations, the latest first; with `before`, those whose last number is under it."""
        replies = queries.replies(self._database, key, before)
        threads = (thread for thread, _ in self._threads_of(key, replies))
        wanted = (
            t for t in threads if t.is_conversation and t.messages[-1].number < (before or 2**63)
        )
        return list(islice(wanted, limit))

    def find(self, number: int) -> Thread | None:
        """The thread of any message. Whether the asker may see it is for the caller to say."""
        stored = queries.numbered(self._database, number)
        return (
            self._load(stored.message.key, [stored.link.thread]).get(stored.link.thread)
            if stored
            else None
        )

    def number_of(self, key: ChannelKey, message_id: str) -> int | None:
        return queries.numbers_of(self._database, key, [message_id]).get(message_id)

    def open_questions(self, key: ChannelKey) -> list[Question]:
        """Oldest first, from the hours before the channel's last message. A repeat is left out."""
        recent = queries.latest(self._database, key, MAX_BACK, self._open_for)
        return questions_in(recent, self._ignored)

    def search(
        self, key: ChannelKey, words: str, limit: int, before: int | None = None
    ) -> list[Hit]:
        """Threads with a message that has all the words, by the latest such message."""
        found = self._threads_of(key, search.matches(self._database, key, words, before))
        return [Hit(*each) for each in islice(found, limit)]

    def catch_up(self, asker: Message) -> tuple[StoredMessage | None, list[Missed]]:
        """When they last spoke, and the conversations since: theirs first, and then the busiest."""
        recent = queries.latest(self._database, asker.key, MAX_BACK)
        theirs = (stored for stored in reversed(recent) if same_person(stored.message, asker))
        last = next(
            (stored for stored in theirs if _counts_as_speaking(stored.message, asker)), None
        )
        since = last.number if last else 0
        names = {
            stored.link.thread for stored in recent if stored.number > since and stored.link.parent
        }
        missed = [
            Missed(thread, new, any(same_person(stored.message, asker) for stored in thread.spoken))
            for thread in self._load(asker.key, names).values()
            if thread.is_conversation and (new := [p for p in thread.shown if p.number > since])
        ]
        if last:
            return last, sorted(missed, key=lambda each: (not each.is_theirs, -len(each.messages)))
        return None, sorted(missed, key=lambda each: -each.messages[-1].number)

    def _threads_of(
        self, key: ChannelKey, pages: Iterable[list[StoredMessage]]
    ) -> Iterator[tuple[Thread, StoredMessage]]:
        """Each thread once, with the first of its messages to come."""
        seen: set[str] = set()
        for page in pages:
            firsts: dict[str, StoredMessage] = {}
            for stored in page:
                if stored.link.thread not in seen:
                    firsts.setdefault(stored.link.thread, stored)
            seen.update(firsts)
            threads = self._load(key, firsts)
            # A link that was provisional may have moved between the two reads.
            yield from (
                (threads[name], stored) for name, stored in firsts.items() if name in threads
            )

    def _load(self, key: ChannelKey, names: Iterable[str]) -> dict[str, Thread]:
        return group(queries.in_threads(self._database, key, list(names)), self._ignored)


def questions_in(recent: list[StoredMessage], ignored: Collection[str] = ()) -> list[Question]:
    """Of a channel's latest messages, in which every thread that starts is whole."""
    gone = _departures(recent)
    questions: dict[tuple[str, str], Question] = {}
    for thread in group(recent, ignored).values():
        if stored := thread.open_question:
            asker = stored.message.speaker
            questions.setdefault((asker, thread.title), Question(thread, stored, gone[asker]))
    return list(questions.values())


def _departures(recent: list[StoredMessage]) -> dict[str, bool]:
    """For each nick, whether its last holder has left, by that name or a later one."""
    gone: dict[str, bool] = {}
    for message in (stored.message for stored in reversed(recent)):
        event = message.text if message.kind == "system" else ""
        renamed = phrases.new_nick(event)
        gone.setdefault(
            message.speaker, gone.get(renamed or "", False) if renamed else phrases.says_left(event)
        )
    return gone


def _counts_as_speaking(message: Message, asker: Message) -> bool:
    arriving = asker.time - message.time < _ARRIVING and phrases.is_greeting(message.text)
    return message.kind != "system" and not arriving
