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
    """The messages from index `first` to `last`, around the current message at index `at`."""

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
        """Return the candidates' indices in the clip, nearest first: c - ω < i ≤ c (Eq. 14)."""
        own = self.at - self.first
        return range(own, max(own - window, -1), -1)


class Relations:
    """Records which messages share a speaker or a mention, among those that can share a clip."""

    def __init__(self, window: int, size: int) -> None:
        span = 2 * window + 1
        band = np.dtype([("speaker", bool, span), ("mention", bool, span)])
        self._bands = RecordBuffer(band, size)
        self._latest: deque[tuple[str, str, str]] = deque(maxlen=span)  # newest first

    def read(self, message: Message) -> None:
        speaker = message.speaker.lower()
        name, text = _words(speaker), _words(message.text[:_MAX_CHARACTERS].lower())
        name = name if name.strip() else "\n"  # A name without words must match no text.
        self._latest.appendleft((speaker, name, text))
        band, count = self._bands.extend()[-1], len(self._latest)
        band["speaker"][:count] = [other == speaker for other, _, _ in self._latest]
        band["mention"][:count] = [who in text or name in said for _, who, said in self._latest]

    def graphs(self, clip: Clip, distances: Array) -> Array:
        """Return the speaker, mention and partial-reply graphs, undirected and with self-loops.

        `distances` says how far back each message of the clip has its parent, with 0 for none.
        """
        later, apart = _grid(clip.size)
        bands = self._bands.records[clip.span]
        edges = [bands["speaker"][later, apart], bands["mention"][later, apart]]
        graphs: Array = np.stack([*edges, distances[later] == apart]) | (apart == 0)
        return graphs


@cache
def _grid(size: int) -> tuple[Array, Array]:
    """Return, for each pair of messages, the index of the later one and their distance."""
    nodes = np.arange(size, dtype=np.int16)
    return np.maximum.outer(nodes, nodes), abs(np.subtract.outer(nodes, nodes))


def _words(text: str) -> str:
    """Put a space on both sides of every word, so that a search finds only whole names."""
    return f" {' '.join(_WORD.findall(text))} "
