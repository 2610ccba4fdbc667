"""A log together with its true links."""

from collections.abc import Iterable
from dataclasses import dataclass

from msgspec.structs import replace

from unbraid.core.message import Message

#: (parent, child), by line number. They are equal for a message that starts a thread.
Link = tuple[int, int]


@dataclass(frozen=True)
class LabelledLog:
    name: str
    messages: list[Message]
    links: set[Link]
    #: The labels gave only threads, so the links are invented and must not be scored.
    threads_only: bool = False
    #: The line numbers of the messages that ask a new question, if questions were labelled.
    questions: frozenset[int] = frozenset()


def from_threads(name: str, labelled: Iterable[tuple[Message, object]]) -> LabelledLog:
    """Build a log from (message, thread) pairs, linking each message to its thread's latest."""
    messages, links, latest = [], set(), dict[object, int]()
    for number, (message, thread) in enumerate(labelled):
        messages.append(replace(message, id=str(number)))
        links.add((latest.get(thread, number), number))
        latest[thread] = number
    return LabelledLog(name, messages, links, threads_only=True)
