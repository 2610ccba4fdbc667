"""Turns a channel's messages into the rows that features read, in training and in serving."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

import numpy as np

from unbraid.core.buffer import SLACK, Array, RecordBuffer
from unbraid.core.message import Message
from unbraid.core.window import ScorerState
from unbraid.scoring.default.acts import act_inputs, fill_acts
from unbraid.scoring.default.compiled import DirectCall, compiled
from unbraid.scoring.default.cues import BIT, character_cues, edge_cues, word_cues
from unbraid.scoring.default.meaning import DIMENSIONS, TOPIC, fill_meaning, summarise
from unbraid.scoring.default.roster import NO_KINDS, NO_PEOPLE, Roster
from unbraid.scoring.default.scales import COMMON, MAX_MENTIONS, NOBODY, names
from unbraid.scoring.default.traits import TRAITS, fill_traits
from unbraid.scoring.default.words import MAX_CHARACTERS, MAX_WORDS, encoded, fill_words, word_ids

#: One message, as the features see it. People are numbers from the channel's roster. The fields
#: that every walk through the rows reads come first, so that they share a cache line.
ROW = np.dtype(
    [
        ("cues", np.int64),  # a bit for each of CUES
        ("minute", np.int32),
        ("speaker", np.int32),
        ("addressee", np.int32),
        ("norm", np.float32),  # of its tf-idf vector
        ("spoken", np.bool_),  # not a system line
        ("since_own_last", np.uint8),  # in messages; 0 if there is none within MAX_DISTANCE
        ("second", np.uint8),  # within its minute
        ("has_meaning", np.bool_),
        ("word_count", np.uint8),  # how many of `words` are in use
        ("words", np.uint32, MAX_WORDS),
        ("mentioned", np.int32, MAX_MENTIONS),
        ("mention_kinds", np.uint8, MAX_MENTIONS),
        ("meaning", np.int8, DIMENSIONS),
        ("traits", np.uint8, len(names(TRAITS))),
    ],
    align=True,
)
_ACTION, _JOIN = BIT["action"], BIT["join"]
#: The arguments of `_fill_row`, from `spoken` on.
_Parsed = tuple[bool, int, tuple[int, ...], tuple[int, ...], int, bytes]


class RowReader(ScorerState):
    """Turns each message into a ROW, and keeps the latest `size`."""

    def __init__(self, lexicon: Array, size: int) -> None:
        self.rows = RecordBuffer(ROW, size)
        self._lexicon = lexicon
        self._roster = Roster(lexicon["idf"][0])
        self._preprocessed: list[tuple[Message, _Parsed]] = []  # in reverse order, for pop
        #: The rows that are filled but not yet read: each one's message, clock and arguments.
        self.ahead: list[tuple[Message, float, _Parsed]] = []  # in reverse order too

    def preprocess(self, messages: Iterable[Message]) -> None:
        """Do the Python part of `read` in advance. In a batch it takes half as long."""
        self._preprocessed = [(message, self._parse(message)) for message in messages][::-1]

    def read(self, message: Message, clock: float) -> None:
        if not self.ahead:
            if not self._preprocessed:
                _fill_row(self.rows.extend(), self._lexicon, clock, *self._parse(message))
                return
            self._fill_ahead(clock)
        seen, expected, parsed = self.ahead.pop()
        assert seen is message, "another message was preprocessed"
        if expected == clock:
            self.rows.extend()
        else:
            self._discard_ahead()
            _fill_row(self.rows.extend(), self._lexicon, clock, *parsed)

    def _fill_ahead(self, clock: float) -> None:
        """Fill several rows at once, which is faster, as the weights stay in the CPU's cache.

        `clock` is the first one's. A later one's is nearly always the latest time up to it.
        """
        count = min(len(self._preprocessed), SLACK)
        rows, ahead, lexicon = self.rows.with_next(count), self.ahead, self._lexicon
        fill, clock = _direct_call(_fill_row, lexicon.dtype), float(clock)
        for end in range(len(rows) - count + 1, len(rows) + 1):
            message, parsed = self._preprocessed.pop()
            if ahead and (time := message.time.timestamp()) > clock:
                clock = time
            fill.call(rows[:end], lexicon, clock, *parsed)
            ahead.append((message, clock, parsed))
        ahead.reverse()

    def _discard_ahead(self) -> None:
        """Undo `_fill_ahead` for the row that is being read, and for those after it."""
        count = len(self.ahead) + 1
        self.rows.with_next(count)[-count:] = np.zeros(1, ROW)
        self._preprocessed += [(message, parsed) for message, _, parsed in self.ahead]
        self.ahead.clear()

    def read_for_acts(self, message: Message) -> tuple[Array, Array]:
        """Read a message for training, and return the inputs of the network in `acts`."""
        parsed = self._parse(message)
        _fill_row(self.rows.extend(), self._lexicon, 0.0, *parsed)
        return _act_inputs(self.rows.records, self._lexicon, parsed[-1])

    def _parse(self, message: Message) -> _Parsed:
        text, kind = message.text[:MAX_CHARACTERS].strip(), message.kind
        if spoken := kind != "system":
            speaker, people, kinds, text, cues = self._roster.read_spoken(message.speaker, text)
            cues |= edge_cues(text) | _ACTION * (kind == "action")
        else:
            speaker = self._roster.read_system(message.speaker, text)
            people, kinds = NO_PEOPLE, NO_KINDS
            cues, text = _JOIN * ("joined" in text or "entered" in text), ""
        return spoken, speaker, people, kinds, cues, encoded(text.lower())


@lru_cache(maxsize=16)
def _direct_call(function: Callable[..., Any], _lexicon_type: np.dtype[Any]) -> DirectCall:
    return DirectCall(function)


@compiled
def _fill_row(
    rows: Array,
    lexicon: Array,
    clock: float,
    spoken: bool,
    speaker: int,
    people: tuple[int, ...],
    kinds: tuple[int, ...],
    cues: int,
    text: bytes,
) -> None:
    row, points, ids = rows[-1], np.frombuffer(text, np.uint32), word_ids(text)
    row.minute, row.second = clock // 60, clock % 60
    row.spoken, row.speaker = spoken, speaker
    row.addressee = NOBODY if kinds[0] == COMMON else people[0]
    for slot in range(MAX_MENTIONS):
        row.mentioned[slot], row.mention_kinds[slot] = people[slot], kinds[slot]
    row.cues = cues | word_cues(ids) | character_cues(points)
    if spoken:  # a system line is never a parent or a child
        fill_words(ids, lexicon[0].idf, row)
        fill_traits(rows, len(points) - 1, len(ids))
        if len(lexicon[0].keys) > 1:  # A model without word vectors has one placeholder entry.
            summary = summarise(points, lexicon[0])
            fill_meaning(summary[TOPIC], row)
            fill_acts(row, summary, lexicon[0])


@compiled
def _act_inputs(rows: Array, lexicon: Array, text: bytes) -> tuple[Array, Array]:
    return act_inputs(rows[-1], summarise(np.frombuffer(text, np.uint32), lexicon[0]))
