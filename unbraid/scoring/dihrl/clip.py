"""The dialogue clip around a message (§4.1), and the graphs on it that are not learnt (§3.2)."""

import re
from collections import deque
from functools import cache
from typing import NamedTuple

import numpy as np

from unbraid.core.buffer import Array, RecordBuffer
from unbraid.core.message import Message

_MAX_CHARACTERS = 2000
_WORD = re.compile(r"[\w\[\]\\`^{}|-]+")


class Clip(NamedTuple):
    """Messages `first` to `last` of some state, around the current one, `at`."""

    first: int
    at: int
    last: int

    @classmethod
    def around(cls, at: int, window: int, later: int) -> "Clip":
        return cls(max(at - window, 0), at, at + min(later, window))

    @property
    def span(self) -> slice:
        return slice(self.first, self.last + 1)

    @property
    def size(self) -> int:
        return self.last - self.first + 1

    def candidates(self, window: int) -> range:
        """Within the clip, by distance from 0: c - ω < i ≤ c (Eq. 14)."""
        own = self.at - self.first
        return range(own, max(own - window, -1), -1)


class Relations:
    """For each message, how it stands to each one before it that it can share a clip with."""

    def __init__(self, window: int, size: int) -> None:
        span = 2 * window + 1
        self._bands = RecordBuffer(
            np.dtype([("speaker", bool, span), ("mention", bool, span)]), size
        )
        self._latest: deque[tuple[str, str, str]] = deque(maxlen=span)  # newest first

    def read(self, message: Message) -> None:
        speaker = message.speaker.lower()
        name, text = _words(speaker), _words(message.text[:_MAX_CHARACTERS].lower())
        self._latest.appendleft((speaker, name if name.strip() else "\n", text))
        _, name, _ = self._latest[0]
        band, count = self._bands.extend()[-1], len(self._latest)
        band["speaker"][:count] = [other == speaker for other, _, _ in self._latest]
        band["mention"][:count] = [who in text or name in said for _, who, said in self._latest]

    def graphs(self, clip: Clip, distances: Array) -> Array:
        """The speaker, mention and partial-reply graphs: undirected, and with self-loops.

        `distances` is, for each message of the clip, how far back its parent is; or 0 for none.
        """
        later, apart = _grid(clip.size)
        bands = self._bands.records[clip.span]
        edges = [bands["speaker"][later, apart], bands["mention"][later, apart]]
        graphs: Array = np.stack([*edges, distances[later] == apart]) | (apart == 0)
        return graphs


@cache
def _grid(size: int) -> tuple[Array, Array]:
    """For each two messages, which is the later, and by how much."""
    nodes = np.arange(size, dtype=np.int16)
    return np.maximum.outer(nodes, nodes), abs(np.subtract.outer(nodes, nodes))


def _words(text: str) -> str:
    """With a space on each side of each, so that a name is found only whole."""
    return f" {' '.join(_WORD.findall(text))} "
