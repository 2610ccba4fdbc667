"""Finds the earlier threads that ask the same as a text, each with its answer."""

from collections.abc import Collection
from itertools import islice
from typing import NamedTuple

from unbraid.core.message import ChannelKey, StoredMessage
from unbraid.storage import queries
from unbraid.threads.queries import Threads
from unbraid.threads.similar import Match
from unbraid.threads.thread import Thread

#: Several messages of one thread can match, so this many are fetched for each thread wanted.
_SPARE = 4
_OPENING = 6


class Earlier(NamedTuple):
    thread: Thread
    #: The message that asks the same, and the thread's answer.
    match: StoredMessage
    answer: StoredMessage | None
    score: float
    is_close: bool

    def to_dict(self) -> dict[str, object]:
        return self.thread.to_dict() | {
            "match": self.match.to_dict(),
            "answer_message": self.answer and self.answer.to_dict(),
            "score": round(self.score, 4),
        }


def asked_before(
    threads: Threads,
    text: str,
    channels: Collection[ChannelKey] | None,
    limit: int,
    before: int | None = None,
    visible: Collection[ChannelKey] | None = None,
) -> list[Earlier]:
    """Return the best first. `SimilarFinder.find` explains `before` and `visible`."""
    matches = threads.finder.find(text, channels, _SPARE * limit, before, visible)
    found = queries.by_numbers(threads.database, (each.number for each in matches))
    outcomes = threads.outcomes(list(found.values()))
    by_thread: dict[tuple[ChannelKey, str], list[Match]] = {}
    for match in matches:
        if stored := found.get(match.number):
            by_thread.setdefault((stored.message.key, stored.link.thread), []).append(match)

    earlier = []
    for its in list(by_thread.values())[:limit]:
        # Messages that only might be questions are indexed too, but a known question says more.
        match = next((each for each in its if each.number in outcomes), its[0])
        stored = found[match.number]
        thread, outcome = threads.threads_of([stored])[match.number], outcomes.get(match.number)
        # The answer to the thread's question is of no use if the match is on another matter.
        if outcome or not _opens_with(threads, thread, stored):
            thread = thread.about(stored, outcome)
        answer = threads.answer_of(thread)
        earlier.append(Earlier(thread, stored, answer, its[0].score, match.is_close))
    return earlier


def _opens_with(threads: Threads, thread: Thread, stored: StoredMessage) -> bool:
    """Whether the message is one of the asker's lines at the start of the thread."""
    is_askers = thread.outcome and thread.outcome.asker == stored.message.speaker
    return bool(is_askers) and stored in islice(threads.messages(thread), _OPENING)
