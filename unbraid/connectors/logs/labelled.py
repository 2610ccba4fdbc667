"""Chat whose true threads are known."""

from dataclasses import dataclass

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
