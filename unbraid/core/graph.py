"""The partial-reply graph: the links made so far, and the threads that follow from them."""

from collections import deque
from collections.abc import Iterator
from typing import Generic

from unbraid.core.message import PLATFORM, Assignment
from unbraid.core.window import FAR, FINAL, SETTLED, Node, StateT, Window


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
            if window.threads[index] == thread:  # That descends from an early reply to this node.
                distance = 0
            else:
                parent, thread = window.ids[index], window.threads[index]
        has_moved = node.thread != thread
        node.parent, node.distance, node.thread = parent, distance, thread
        self._mark_changed(node)
        if has_moved:
            self._move_descendants(node)

    def link_as(self, node: Node, stored: Assignment, reach: int) -> None:
        """Give a node its stored link, whose parent may be beyond the scorer's `reach`."""
        node.confidence, node.decided_by = stored.confidence, stored.decided_by
        parent = node.position if stored.parent is None else self.window.find(stored.parent)
        if parent is not None and 0 <= (distance := (node.position or 0) - parent) <= reach:
            self.link(node, distance)
        else:
            node.parent, node.distance, node.thread = stored.parent, FAR, stored.thread
            self._mark_changed(node)
            self._move_descendants(node)

    def is_awaited(self, message_id: str) -> bool:
        """Whether a reply to this new message has arrived before it."""
        for node in self.waiting:
            if node.parent == message_id:
                return True
        return self.window.has_reply_to(message_id)

    def can_move(self, node: Node, distance: int) -> bool:
        """Whether the newest node and the replies that awaited it can all join another thread."""
        threads = self.window.threads
        waiting = (each for each in self.waiting if each.position is not None)
        has_final = threads.count(node.thread) > sum(each.thread == node.thread for each in waiting)
        return not has_final and threads[-1 - distance] != node.thread

    def break_loop(self, parent: Node | None) -> None:
        """Remove the nearest guessed link above `parent`, so that it leaves its present thread."""
        for node in self._upwards(parent):
            if node.decided_by != PLATFORM:
                node.confidence, node.decided_by, node.reason = 1.0, PLATFORM, None
                node.stage = SETTLED
                self.link(node, 0)
                return

    def join_earlier_replies(self, node: Node) -> None:
        """Move the replies that arrived before a node into its thread.

        They become final before it does, so the links above it must not change any more.
        """
        for ancestor in self._upwards(node):
            ancestor.stage = SETTLED
            self._mark_changed(ancestor)
        self._move_descendants(node)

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

    def _upwards(self, node: Node | None) -> Iterator[Node]:
        """Yield a node and its ancestors, as far as they are waiting."""
        for _ in self.waiting:  # An older release may have stored a loop.
            if node is None:
                return
            yield node
            node = None if node.parent is None else self.find_waiting(node.parent)

    def _move_descendants(self, node: Node) -> None:
        for other in self.waiting:
            if other.parent == node.message.id and other.thread != node.thread:
                other.thread = node.thread
                self._mark_changed(other)
                self._move_descendants(other)

    def _mark_changed(self, node: Node) -> None:
        self.window.update_link(node)
        self._changed.add(node)
