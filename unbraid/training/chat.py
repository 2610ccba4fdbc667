"""Converts a labelled log to a list of messages that each carry their labels, for training."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from unbraid.core.buffer import Array
from unbraid.core.message import Message
from unbraid.evaluation.metrics import threads_of
from unbraid.formats.labels.labelled import LabelledLog
from unbraid.scoring.default.scales import MAX_DISTANCE
from unbraid.scoring.default.words import IDF_SIZE, RAREST, encoded, word_ids

_PIECE = 2000


class LabelledMessage(NamedTuple):
    message: Message
    #: The parents' ids, or the message's own id if it starts a thread. Empty if it has no label.
    parents: frozenset[str]
    #: A number that identifies the thread, or None if no labelled link touches the message.
    thread: int | None
    #: Whether it asks something new; None if its log's questions were not labelled.
    is_question: bool | None = None


Chat = list[LabelledMessage]


def as_chat(log: LabelledLog) -> Chat:
    """Return the labelled part of a log, with MAX_DISTANCE messages of context before it."""
    parents = defaultdict(set)
    for parent, child in log.links:
        parents[child].add(str(parent))
    threads = threads_of(log.links)
    first, last = min(parents) - MAX_DISTANCE, max(parents)
    return [
        LabelledMessage(
            replace(message, channel=log.name, origin=""),  # A log is always one channel.
            frozenset(parents.get(number, ())),
            threads.get(number),
            number in log.questions if log.questions else None,
        )
        for message in log.messages
        if first <= (number := int(message.id)) <= last
    ]


def in_pieces(chat: Chat) -> Iterator[Chat]:
    """Split a long chat into even pieces. Each starts with context, whose parents are removed."""
    size = math.ceil(len(chat) / math.ceil(len(chat) / _PIECE))
    for start in range(0, len(chat), size):
        context = chat[max(start - MAX_DISTANCE, 0) : start]
        yield [item._replace(parents=frozenset()) for item in context] + chat[start : start + size]


def label_candidates(
    chat: Chat, position: int, distances: list[int]
) -> tuple[list[bool], list[bool]]:
    """Return, for each candidate, whether it is a parent and whether it gives the right thread."""
    item = chat[position]
    is_parent = [chat[position - distance].message.id in item.parents for distance in distances]
    in_thread = [
        # To choose the message itself is to start a new thread.
        chat[position - distance].thread == item.thread if distance else right
        for distance, right in zip(distances, is_parent, strict=True)
    ]
    return is_parent, in_thread


def fit_idf(logs: Iterable[LabelledLog]) -> Array:
    """Return the idf table, from 0 for a word in every message to RAREST. Nicks are left out."""
    counts: Counter[int] = Counter()
    total = 0
    for log in logs:
        nicks = {message.speaker.lower() for message in log.messages}
        for message in log.messages:
            if message.kind != "system":
                tokens = message.text.lower().split()
                text = " ".join(token for token in tokens if token.strip(":,") not in nicks)
                counts.update(set((word_ids(encoded(text)) % IDF_SIZE).tolist()))
                total += 1
    seen = np.zeros(IDF_SIZE)
    seen[list(counts)] = list(counts.values())
    idf: Array = RAREST * np.log((total + 2) / (seen + 1)) / np.log(total + 2)
    return idf.round().astype(np.uint8)
