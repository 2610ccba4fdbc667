"""A channel as the default model reads it. Training and serving both go through here."""

import math

from unbraid.core.message import Message
from unbraid.core.tape import Records, Tape
from unbraid.scoring.default.compiled import COMMON, MAX_MENTIONS, MAX_WORDS, NOBODY, ROW
from unbraid.scoring.default.roster import Mentions, Roster
from unbraid.scoring.default.traits import TRAITS, fill_traits
from unbraid.scoring.default.words import (
    BIT,
    IDF_SIZE,
    MAX_CHARACTERS,
    shape_cues,
    split_words,
    word_cues,
    word_id,
)


class Reader:
    """Turns each message into one ROW and one record of TRAITS, and keeps the latest `size`."""

    def __init__(self, idf: Records, size: int) -> None:
        self.idf = idf
        self.rows = Tape(ROW, size)
        self.traits = Tape(TRAITS, size)
        self._roster = Roster()

    def read(self, message: Message, clock: float) -> None:
        text = message.text[:MAX_CHARACTERS].strip()
        spoken = message.kind != "system"
        speaker = self._roster.hear(message.speaker, None if spoken else text)
        if spoken:
            mentions = self._roster.mentions(text, speaker, self._idf_of)
            words = split_words(mentions.rest.lower())
        else:
            mentions, words = Mentions({}, [], text, False), []
        if mentions.typed:
            nicks = split_words(" ".join(mentions.typed))
            words = [word for word in words if word not in nicks]

        ids = list(dict.fromkeys(map(word_id, words)))
        if len(ids) > MAX_WORDS:
            ids = sorted(ids, key=lambda word: -self.idf[word % IDF_SIZE])[:MAX_WORDS]
        people = [*mentions.kinds, *[NOBODY] * MAX_MENTIONS][:MAX_MENTIONS]
        kinds = [*mentions.kinds.values(), *[0] * MAX_MENTIONS][:MAX_MENTIONS]
        cues = word_cues(words) | shape_cues(message, mentions.rest)

        rows = self.rows.extend()
        rows[-1] = (
            math.floor(clock / 60),  # the corpus's clocks show only minutes
            cues | BIT["addresses_stranger"] * mentions.addresses_stranger,
            spoken,
            speaker,
            NOBODY if kinds[0] == COMMON else people[0],
            people,
            kinds,
            len(mentions.rest),
            len(words),
            len(ids),
            ids + [0] * (MAX_WORDS - len(ids)),
            0,  # the norm, which fill_traits works out
        )
        fill_traits(rows, self.traits.extend(), self.idf)

    def _idf_of(self, word: str) -> float:
        return self.idf.item(word_id(word) % IDF_SIZE)  # type: ignore[no-any-return]
