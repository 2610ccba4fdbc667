"""The partial-reply graph: who answers whom so far, and the threads that follow from it."""

from collections import deque
from itertools import chain
from typing import Generic

from unbraid.core.message import Assignment, Stage
from unbraid.core.window import Node, NotesT, Window


class ReplyGraph(Generic[NotesT]):
    """Keeps every node's thread equal to its parent's, and remembers which nodes changed."""

    def __init__(self, window: Window[NotesT]) -> None:
        self.window = window
        #: The nodes that are not yet final, oldest first. All earlier ones are final.
        self.waiting: deque[Node] = deque()
        self._finalised: list[Node] = []
        self._changed: set[Node] = set()

    def find(self, message_id: str | None) -> Node | None:
        if message_id is not None:
            for node in chain(reversed(self.waiting), reversed(self.window.nodes)):
                if node.message.id == message_id:
                    return node
        return None

    def add(self, node: Node) -> None:
        # Talk inside a native thread does not crowd the channel's window.
        if not node.message.in_thread:
            self.window.append(node)
        self.waiting.append(node)
        self._touch(node)

    def link(self, node: Node, parent: Node | None) -> None:
        """Give a waiting node its parent, or none. Its descendants follow it."""
        node.above = parent
        node.parent = parent.message.id if parent else None
        thread = parent.thread if parent else node.message.id
        moved, node.thread = node.thread != thread, thread
        self._touch(node)
        if moved:
            for later in self.waiting:
                if later.above and later.thread != later.above.thread:
                    later.thread = later.above.thread
                    self._touch(later)

    def finalise_oldest(self) -> None:
        node = self.waiting.popleft()
        node.stage = Stage.FINAL
        node.above = None
        self._finalised.append(node)

    def take_changes(self) -> list[Assignment]:
        """What has changed since the last call, in order of arrival."""
        nodes = self._finalised + [node for node in self.waiting if node in self._changed]
        self._finalised = []
        self._changed.clear()
        return [node.assignment() for node in nodes]

    def _touch(self, node: Node) -> None:
        self.window.show_link(node)
        self._changed.add(node)
