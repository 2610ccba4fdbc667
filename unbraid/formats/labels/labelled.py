"""Chat whose true threads are known."""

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
    #: The links were made up from labels that give only threads, so they are not to be scored.
    threads_only: bool = False
    #: The messages that ask something new, if those were labelled too.
    questions: frozenset[int] = frozenset()


def from_threads(name: str, labelled: Iterable[tuple[Message, object]]) -> LabelledLog:
    """Each message with its thread's label. It is taken to answer the last of its own thread."""
    messages, links, latest = [], set(), dict[object, int]()
    for number, (message, thread) in enumerate(labelled):
        messages.append(replace(message, id=str(number)))
        links.add((latest.get(thread, number), number))
        latest[thread] = number
    return LabelledLog(name, messages, links, threads_only=True)
