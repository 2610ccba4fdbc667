"""Finds the earlier threads that ask the same as a text, each with its answer."""

from collections.abc import Collection
from typing import NamedTuple

from unbraid.core.message import ChannelKey, StoredMessage
from unbraid.storage import queries
from unbraid.threads.queries import Threads
from unbraid.threads.similar import Match
from unbraid.threads.thread import Thread

#: Several messages of one thread can match, so this many are fetched for each thread wanted.
_SPARE = 4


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
) -> list[Earlier]:
    """Return the best first. `before` leaves out the messages from that number on."""
    matches = threads.finder.find(text, channels, _SPARE * limit, before)
    found = queries.by_numbers(threads.database, (each.number for each in matches))
    best: dict[tuple[ChannelKey, str], tuple[StoredMessage, Match]] = {}
    for match in matches:
        if stored := found.get(match.number):
            best.setdefault((stored.message.key, stored.link.thread), (stored, match))
    chosen = list(best.values())[:limit]
    described = threads.about([stored for stored, _ in chosen])
    return [
        Earlier(thread, stored, threads.answer_of(thread), match.score, match.is_close)
        for thread, (stored, match) in zip(described, chosen, strict=True)
    ]
