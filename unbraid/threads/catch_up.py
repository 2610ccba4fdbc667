"""Works out what one person has missed in a channel since they last spoke."""

from contextlib import suppress
from datetime import timedelta
from itertools import chain
from typing import Literal, NamedTuple

from unbraid.core.delivery import Gap
from unbraid.core.errors import InputError
from unbraid.core.message import Message, StoredMessage
from unbraid.questions import phrases
from unbraid.questions.speech import is_spoken, names, same_person
from unbraid.storage import queries, search, thread_queries
from unbraid.threads.queries import Threads
from unbraid.threads.thread import Thread

#: A greeting this soon before a catch-up is ignored, since the asker has only just come back.
_JUST_RETURNED = timedelta(minutes=10)
_MAX_GREETINGS = 20


class Missed(NamedTuple):
    thread: Thread
    #: The message from which to read on, and how many of the thread's messages are new.
    first: StoredMessage
    new: int
    #: Why it comes before the others: `first` names the person, or they had spoken in it.
    reason: Literal["mention", "theirs"] | None


class CatchUp(NamedTuple):
    #: The person's last message, if they have ever spoken in the channel.
    last: StoredMessage | None
    missed: list[Missed]
    total: int
    #: The periods since then in which the channel was not heard.
    gaps: list[Gap]


def catch_up(threads: Threads, person: Message, start: int, limit: int) -> CatchUp:
    """List from place `start`: mentions, the person's own threads, and then the largest."""
    database, key = threads.database, person.key
    theirs = queries.latest_by(database, person, _MAX_GREETINGS)
    last = next((each for each in theirs if not _is_arrival(each.message, person)), None)
    since = last.number if last else 0
    names_used = {person.speaker, *(each.message.speaker for each in theirs)}
    mentions = _mentions(threads, person, names_used, since, start + limit) if last else {}
    ongoing = threads.conversations(thread_queries.ongoing(database, key, since))
    own = [each for each in ongoing if not names_used.isdisjoint(each.participants)]
    if last:
        rows = thread_queries.largest(database, key, since, start + limit)
    else:
        rows = thread_queries.latest(database, key, start + limit)
    mentioning = threads.threads_of(mentions.values()).values()
    in_order = {each.id: each for each in chain(mentioning, own, threads.conversations(rows))}

    missed = []
    for thread in list(in_order.values())[start : start + limit]:
        if first := mentions.get(thread.id) or next(threads.messages(thread, since), None):
            is_new = thread.number > since
            new = (
                thread.size if is_new else queries.count_in_thread(database, key, thread.id, since)
            )
            reason: Literal["mention", "theirs"] | None = None
            if thread.id in mentions or thread in own:
                reason = "mention" if thread.id in mentions else "theirs"
            missed.append(Missed(thread, first, new, reason))
    if last is None:
        return CatchUp(None, missed, len(in_order), [])
    total = max(thread_queries.count_conversations(database, key, since), len(in_order))
    return CatchUp(last, missed, total, queries.gaps_since(database, key, last.message.time))


def _mentions(
    threads: Threads, person: Message, names_used: set[str], since: int, limit: int
) -> dict[str, StoredMessage]:
    """Return the latest message that names the person in each of up to `limit` threads."""
    found: dict[str, StoredMessage] = {}
    for name in sorted(names_used):
        with suppress(InputError):  # A name with no letters or digits cannot be searched for.
            for stored in chain.from_iterable(search.matches(threads.database, [person.key], name)):
                message = stored.message
                if stored.number <= since or len(found) >= limit:
                    break
                is_other = is_spoken(message) and not same_person(message, person)
                if is_other and names(message.text, name):
                    found.setdefault(stored.link.thread, stored)
    return found


def _is_arrival(message: Message, person: Message) -> bool:
    return person.time - message.time < _JUST_RETURNED and phrases.is_greeting(message.text)
