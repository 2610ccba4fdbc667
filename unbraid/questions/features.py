"""Turns messages into the network's inputs.

Every feature is of one message, or of a pair in one window or case. So a message's inputs do not
depend on which other messages are read in the same call.
"""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from unbraid.core.buffer import Array
from unbraid.core.message import StoredMessage
from unbraid.questions.evidence import Case
from unbraid.questions.words import Vocabulary, name_of

#: Whether a message asks depends on so many spoken messages before it and after it, and no others.
BEFORE, AFTER = 14, 6
_OFFSETS = np.array([*range(-BEFORE, 0), *range(1, AFTER + 1)])


class Inputs(NamedTuple):
    """Some messages, of which each `subject` is to be judged from its `others`.

    The fields are arrays, or tensors in training.
    """

    #: The distinct rows of the word table, and for each token the places in `words` of the token
    #: before it, itself and the token after it.
    words: Any
    trigrams: Any
    #: For each message, its number of tokens and its features.
    lengths: Any
    traits: Any
    subjects: Any
    #: The remaining fields have a row for each subject, and a column for each of its others.
    others: Any
    present: Any
    pairs: Any
    #: For cases only: the column of the asker's next message, or else the last column.
    replies: Any = None


def of_windows(chat: Sequence[StoredMessage], wanted: Sequence[int], known: Vocabulary) -> Inputs:
    """Describe each wanted message by the messages around it. `wanted` must not be empty."""
    start = max(min(wanted) - BEFORE, 0)
    table = _Table(chat[start : max(wanted) + AFTER + 1], known)
    subjects = np.array(wanted) - start
    others = subjects[:, None] + _OFFSETS
    present = (others >= 0) & (others < len(table.clock))
    others *= present
    pairs = table.pairs(subjects[:, None], others)
    own = pairs[0] & present
    before, after = own[:, :BEFORE][:, ::-1].cumsum(1)[:, ::-1], own[:, BEFORE:].cumsum(1)
    pairs += _order(own, np.hstack([before, after]), abs(_OFFSETS))
    pairs += [_OFFSETS > 0, own & (_OFFSETS > 0)]
    return Inputs(*table.messages, subjects, others, present, _stacked(pairs))


def of_cases(cases: Sequence[Case], known: Vocabulary) -> Inputs:
    """Describe each question by its evidence. The last column is always empty."""
    groups = [[case.question, *case.evidence] for case in cases]
    distinct = {each.link: each for group in groups for each in group}
    places = {link: place for place, link in enumerate(distinct)}
    table = _Table(list(distinct.values()), known)
    width = max(map(len, groups))
    grid = np.array([[places[m.link] for m in g] + [-1] * (width + 1 - len(g)) for g in groups])
    subjects, others, columns = grid[:, 0], grid[:, 1:], np.arange(width)
    present = others >= 0
    pairs = table.pairs(subjects[:, None], others)
    own, in_thread = pairs[0] & present, pairs[1] & present
    pairs += _order(own, own.cumsum(1), columns + 1)
    pairs += [np.log1p(each.cumsum(1)) / 2 for each in (own & ~in_thread, in_thread & ~own)]
    own_columns = np.full(others.shape, width - 1)
    own_columns[:, :-1] = np.where(own, columns, width - 1)[:, 1:]
    replies = np.minimum.accumulate(own_columns[:, ::-1], axis=1)[:, ::-1].copy()
    reply = np.take_along_axis(others, replies, 1)
    pairs += [each * (reply >= 0) for each in table.pairs(others, reply)]
    pairs += table.pairs(grid[:, :-1], others)
    return Inputs(*table.messages, subjects, others * present, present, _stacked(pairs), replies)


def _order(own: Array, own_so_far: Array, distance: Array) -> list[Array]:
    """Describe how far each message is from the subject, and how much its speaker said between."""
    return [own & (own_so_far == 1), np.log1p(own_so_far) / 2, 1 / distance, np.log(distance) / 3]


def _stacked(features: list[Array]) -> Array:
    stack = np.empty((len(features), *features[0].shape), np.float32)
    for place, feature in enumerate(features):
        stack[place] = feature
    return stack.transpose(1, 2, 0)


class _Table:
    """Some messages, as columns of numbers."""

    def __init__(self, chat: Sequence[StoredMessage], known: Vocabulary) -> None:
        links = [each.link for each in chat]
        said = [link.message for link in links]
        texts = [known.text(each.text) for each in said]
        codes: dict[str | None, int] = {None: 0}

        def coded(values: Iterable[str | None]) -> Array:
            return np.array([codes.setdefault(value, len(codes)) for value in values])

        self.name = coded(name_of(each.speaker) for each in said)
        self.names = np.zeros((len(chat), len(codes)), bool)
        nicks = frozenset(codes)
        for place, text in enumerate(texts):
            for nick in nicks.intersection(text.words):
                self.names[place, codes[nick]] = True
        self.speaker = coded(each.speaker.lower() for each in said)
        self.account = coded(each.account or None for each in said)
        self.id = coded(each.id for each in said)
        self.parent = coded(link.parent for link in links)
        self.thread = coded(link.thread for link in links)
        self.clock = np.array([link.clock for link in links])
        signatures = b"".join(text.signature for text in texts)
        self.signature = np.frombuffer(signatures, np.uint64).reshape(len(chat), -1).T.copy()
        self.bits = np.bitwise_count(self.signature).sum(0) + 1.0

        rows = np.fromiter(chain(*(text.rows for text in texts), [0]), np.int32)
        words, tokens = np.unique(rows, return_inverse=True)
        trigrams = tokens[np.flatnonzero(rows)[:, None] + (-1, 0, 1)]
        lengths = np.array([len(text.rows) - 1 for text in texts])
        starts, confidence = self.parent == 0, np.array([link.confidence for link in links])
        is_stated = np.array([each.reply_to is not None for each in said])
        traits = [
            np.log(lengths) / 2,
            np.log([min(len(each.text), 1000) + 1 for each in said]) / 4,
            starts,
            starts * confidence,
            ~starts * confidence,
            # A rule, such as the gap model, is certain of every link, however poor.
            (confidence == 1) & ~is_stated,
            [each.speaker.endswith("bot") for each in said],
            is_stated,
        ]
        self.messages = words, trigrams, lengths, np.array(traits, np.float32).T

    def pairs(self, one: Array, other: Array) -> list[Array]:
        """Describe pairs of messages. The first two features are same person and same thread."""
        ours, theirs = self.account[one], self.account[other]
        same_nick = self.speaker[one] == self.speaker[other]
        same_person = np.where((ours > 0) & (theirs > 0), ours == theirs, same_nick)
        same_thread = self.thread[one] == self.thread[other]
        seconds = abs(self.clock[one] - self.clock[other])
        both = self.signature.take(one, 1) & self.signature.take(other, 1)
        shared = np.bitwise_count(both).sum(0, np.float32)
        return [
            same_person,
            same_thread,
            same_person & same_thread,
            self.parent[one] == self.id[other],
            self.parent[other] == self.id[one],
            self.names[one, self.name[other]],
            self.names[other, self.name[one]],
            np.log1p(np.minimum(seconds, 1e6) / 10) / 4,
            60 / (60 + seconds),
            np.sqrt(shared) / 2,
            2 * shared / np.sqrt(self.bits[one] * self.bits[other]),
        ]
