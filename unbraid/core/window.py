"""The latest messages of a channel and their links: all that a scorer may see."""

from collections import deque
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

import numpy as np

from unbraid.core.message import Assignment, Message, Stage
from unbraid.core.tape import Records, Tape

#: A link as compiled code sees it. `distance` counts back to the parent, and is 0 at the start
#: of a thread. `thread` means nothing but that it is equal for messages of one thread.
LINK = np.dtype([("thread", np.int64), ("distance", np.int32), ("settled", np.bool_)], align=True)
#: The `distance` to a parent that is out of the scorer's reach.
FAR = 1 << 20


@dataclass(slots=True, eq=False)
class Node:
    """A message in the partial-reply graph."""

    message: Message
    clock: float
    thread: str
    parent: str | None = None
    confidence: float = 0.0
    decided_by: str = ""
    stage: Stage = Stage.PROVISIONAL
    #: Its number among the messages that have entered the window; None if it never did.
    position: int | None = None
    #: The parent's node, kept only while this one's thread may still have to follow it.
    above: "Node | None" = None
    reason: str | None = None

    def assignment(self) -> Assignment:
        return Assignment(
            self.message,
            self.parent,
            self.thread,
            self.confidence,
            self.decided_by,
            self.stage,
            self.clock,
            reason=self.reason,
        )


class Notes(Protocol):
    """What a scorer keeps about one channel, so that it reads each message only once."""

    def read(self, message: Message, clock: float) -> None: ...


NotesT = TypeVar("NotesT", bound=Notes)


class Window(Generic[NotesT]):
    """Holds positions `start` to `end - 1`, with the scorer's notes on them."""

    def __init__(self, size: int, reach: int, notes: NotesT) -> None:
        self.nodes: deque[Node] = deque(maxlen=size)
        self.notes = notes
        self.end = 0
        self._reach = reach
        self._links = Tape(LINK, size)

    @property
    def start(self) -> int:
        return self.end - len(self.nodes)

    @property
    def links(self) -> Records:
        """One LINK for each of `nodes`."""
        return self._links.records

    def __getitem__(self, position: int) -> Node:
        return self.nodes[position - self.end]

    def append(self, node: Node) -> None:
        node.position = self.end
        self.end += 1
        self.nodes.append(node)
        self._links.extend()
        self.notes.read(node.message, node.clock)

    def show_link(self, node: Node) -> None:
        """Bring `links` up to date with a node that is not yet final."""
        if node.position is None:
            return
        distance = 0 if node.parent is None else FAR
        above = node.above.position if node.above else None
        if above is not None and node.position - above <= self._reach:
            distance = node.position - above
        settled = node.stage is not Stage.PROVISIONAL
        self.links[node.position - self.end] = (hash(node.thread), distance, settled)
