"""The partial-reply graph: the links made so far, and the threads that follow from them."""

from collections import deque
from typing import Generic

from unbraid.core.message import Assignment
from unbraid.core.window import FINAL, Node, StateT, Window


class ReplyGraph(Generic[StateT]):
    """Keeps every node's thread equal to its parent's, and remembers which nodes changed."""

    def __init__(self, window: Window[StateT]) -> None:
        self.window = window
        #: The nodes that are not yet final, oldest first. All earlier ones are final.
        self.waiting: deque[Node] = deque()
        self._finalised: list[Assignment] = []
        self._changed: set[Node] = set()

    def find_waiting(self, message_id: str) -> Node | None:
        return next((node for node in self.waiting if node.message.id == message_id), None)

    def add(self, node: Node) -> None:
        # A message inside a native thread takes no place in the window.
        if not node.message.in_thread:
            self.window.append(node)
        self.waiting.append(node)
        if node.decided_by:  # Otherwise the node has no link yet, and `link` is called next.
            self._mark_changed(node)

    def link(self, node: Node, distance: int) -> None:
        """Link a node to the message `distance` back, or to none for 0. Its descendants follow."""
        window, parent, thread = self.window, None, node.message.id
        if distance and node.position is not None:
            index = node.position - window.end - distance
            parent, thread = window.ids[index], window.threads[index]
        has_moved = node.thread != thread and node is not self.waiting[-1]
        node.parent, node.distance, node.thread = parent, distance, thread
        self._mark_changed(node)
        if has_moved:
            moved: set[str | None] = set()
            for later in self.waiting:
                if later is node or later.parent in moved:
                    moved.add(later.message.id)
                    later.thread = thread
                    self._mark_changed(later)

    def finalise_oldest(self) -> None:
        node = self.waiting.popleft()
        node.stage = FINAL
        self._finalised.append(node.assignment())

    def take_changes(self) -> list[Assignment]:
        """Return the assignments that changed since the last call, in order of arrival."""
        changes, changed = self._finalised, self._changed
        for node in self.waiting:
            if node in changed:
                changes.append(node.assignment())
        self._finalised = []
        changed.clear()
        return changes

    def _mark_changed(self, node: Node) -> None:
        self.window.update_link(node)
        self._changed.add(node)
