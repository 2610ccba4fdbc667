"""A log together with its true links."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from unbraid.core.message import Message

#: (parent, child), by line number. They are equal for a message that starts a thread.
Link = tuple[int, int]


class Outcome(NamedTuple):
    """What had become of a question by the end of its log."""

    #: It is "open", "answered" or "solved".
    status: str
    #: The line of the best answer, or of the message that settled the matter.
    answer: int | None


@dataclass(frozen=True)
class LabelledLog:
    name: str
    messages: list[Message]
    links: set[Link]
    #: The labels gave only threads, so the links are invented and must not be scored.
    threads_only: bool = False
    #: The line numbers of the messages that ask a new question, if questions were labelled.
    questions: frozenset[int] = frozenset()
    #: The outcomes of the questions whose status was labelled, by line number.
    outcomes: Mapping[int, Outcome] = field(default_factory=dict)


def from_threads(name: str, labelled: Iterable[tuple[Message, object]]) -> LabelledLog:
    """Build a log from (message, thread) pairs, linking each message to its thread's latest."""
    messages, links, latest = [], set(), dict[object, int]()
    for number, (message, thread) in enumerate(labelled):
        messages.append(replace(message, id=str(number)))
        links.add((latest.get(thread, number), number))
        latest[thread] = number
    return LabelledLog(name, messages, links, threads_only=True)
