"""The latest messages of a channel and their links: all that a scorer may see."""

import struct
from collections import deque
from collections.abc import Iterable
from itertools import count
from typing import Generic, TypeVar

import numpy as np
from msgspec import Struct, msgpack

from unbraid.core.buffer import Array, RecordBuffer, in_pieces
from unbraid.core.message import Assignment, Message, Stage

#: A link as compiled code sees it. `distance` counts back to the parent, and is 0 at the start
#: of a thread. `thread` is a hash of the thread's id, which is only good for comparing.
LINK = np.dtype([("thread", np.int64), ("distance", np.int32), ("settled", np.bool_)], align=True)
_LINK_SIZE = LINK.itemsize
_pack_link = struct.Struct("qi?").pack_into  # This is several times as fast as NumPy.
#: The `distance` to a parent that is out of the scorer's reach.
FAR = 1 << 20
#: Looking up an enum's member is slow, and the decoder uses these for every message.
PROVISIONAL, SETTLED, FINAL = Stage.PROVISIONAL, Stage.SETTLED, Stage.FINAL
# All packed windows share these.
_NO_IDS, _NO_LINKS = deque[str](maxlen=0), RecordBuffer(LINK, 0)


class Node(Struct, eq=False, gc=False):
    """A message in the partial-reply graph."""

    message: Message
    clock: float
    thread: str
    parent: str | None = None
    confidence: float = 0.0
    decided_by: str = ""
    stage: Stage = Stage.PROVISIONAL
    #: How many messages entered the window before this one. It is None inside a native thread.
    position: int | None = None
    #: How many messages back the parent is, as in `LINK`.
    distance: int = 0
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
            0,
            self.reason,
        )


class ScorerState:
    """What a scorer keeps about one channel, so that it parses each message only once."""

    def read(self, message: Message, clock: float) -> None:
        """Update the state with the message that is entering the window."""

    def preprocess(self, messages: Iterable[Message]) -> None:
        """Prepare for `read` to be called with exactly these messages, if a batch is faster."""

    def pack(self, waiting: int) -> None:
        """Take less memory until `unpack`. Only the last `waiting` messages may be scored again."""

    def unpack(self) -> None:
        """Undo `pack`. Nothing else is called between the two."""


StateT = TypeVar("StateT", bound=ScorerState)


class Window(Generic[StateT]):
    """Holds positions `start` to `end - 1`: their ids, threads and links, and the scorer's state.

    `window[position]` gives a whole node. Nodes are kept only as far back as the scorer's
    `nodes_back`, since a daemon may hold thousands of windows.
    """

    def __init__(self, reach: int, nodes_back: int, lookahead: int, state: StateT) -> None:
        self._size = size = reach + lookahead + 1
        self.nodes: deque[Node] = deque(maxlen=nodes_back + lookahead + 1)
        self.ids: deque[str] = deque(maxlen=size)
        self.threads: deque[str] = deque(maxlen=size)
        self.state = state
        self.end = 0
        self._reach, self._nodes_back = reach, nodes_back
        self._buffer = RecordBuffer(LINK, size)
        # Each parent that was not in the window, with the position of the latest reply to it.
        self._absent: dict[str, int] = {}
        self._packed: list[bytes] = []
        #: One LINK for each of `ids`.
        self.links: Array = self._buffer.records

    @property
    def start(self) -> int:
        return self.end - len(self.ids)

    def __getitem__(self, position: int) -> Node:
        return self.nodes[position - self.end]

    def thread_at(self, position: int) -> str:
        return self.threads[position - self.end]

    def is_provisional(self, position: int) -> bool:
        index = position - self.end
        return index >= -len(self.nodes) and self.nodes[index].stage is PROVISIONAL

    def find(self, message_id: str) -> int | None:
        """Return the message's position, or None if it is not in the window."""
        return self.start + self.ids.index(message_id) if message_id in self.ids else None

    def has_reply_to(self, message_id: str) -> bool:
        """Whether a message within reach answers this one, which is not in the window."""
        return message_id in self._absent and self.end - self._absent[message_id] <= self._reach

    def append(self, node: Node) -> None:
        if node.parent is not None:
            parent = self.find(node.parent)
            if parent is None:
                if len(self._absent) > 2 * self._reach:
                    self._absent = {k: at for k, at in self._absent.items() if self.has_reply_to(k)}
                self._absent[node.parent] = self.end
            distance = FAR if parent is None else self.end - parent
            node.distance = distance if distance <= self._reach else FAR
        node.position = self.end
        self.end += 1
        self.nodes.append(node)
        self.ids.append(node.message.id)
        self.threads.append(node.thread)
        self.links = self._buffer.extend()
        self.state.read(node.message, node.clock)

    def reserve(self, waiting: int) -> None:
        """Keep room for all waiting nodes. A channel stored with a longer look-ahead has more."""
        if (size := self._nodes_back + waiting + 1) > (self.nodes.maxlen or 0):
            self.nodes = deque(self.nodes, size)

    def pack(self) -> None:
        """Take less memory. The window must not be used again until `unpack` is called."""
        numbers = dict(zip(set(self.threads), count()))  # Each thread's id is stored only once.
        threads = [*map(numbers.__getitem__, self.threads)]
        links = self.links["distance"].tolist(), self.links["settled"].tobytes()
        self._packed = in_pieces(msgpack.encode([[*self.ids], [*numbers], threads, *links]))
        self.ids = self.threads = _NO_IDS
        self._buffer, self.links = _NO_LINKS, _NO_LINKS.records
        self.state.pack(sum(node.stage is not FINAL for node in self.nodes))

    def unpack(self) -> None:
        if self._packed:
            ids, thread_ids, numbers, distances, settled = msgpack.decode(b"".join(self._packed))
            self.ids = deque(ids, self._size)
            self.threads = deque(map(thread_ids.__getitem__, numbers), self._size)
            self._buffer = RecordBuffer(LINK, self._size, len(ids))
            self.links = links = self._buffer.records
            links["thread"] = np.fromiter(map(hash, self.threads), np.int64, len(ids))
            links["distance"], links["settled"] = distances, np.frombuffer(settled, np.bool_)
            self._packed = []
            self.state.unpack()

    def update_link(self, node: Node) -> None:
        """Bring `threads` and `links` up to date with a node that is not yet final."""
        if node.position is not None:
            index = node.position - self.end
            self.threads[index] = node.thread
            buffer, is_settled = self._buffer, node.stage is not PROVISIONAL
            offset = (buffer.end + index) * _LINK_SIZE
            _pack_link(buffer.memory, offset, hash(node.thread), node.distance, is_settled)
