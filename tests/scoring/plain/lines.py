"""A message's words and cues, and the measures that the features share."""

import math
import re
from dataclasses import dataclass, field
from itertools import groupby, pairwise

import numpy as np

from tests.scoring.plain.meaning import summary
from unbraid.scoring.default.cues import _ANYWHERE, _FIRST, BIT
from unbraid.scoring.default.roster import Roster
from unbraid.scoring.default.scales import COMMON, NOBODY
from unbraid.scoring.default.words import IDF_SIZE, id_of

MAX_DISTANCE, RECENT = 255, 100

_MARK = re.compile("[_\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff]")
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0010ffff]"
)
_QUESTION_MARKS = ("?", "\uff1f", "\u061f")


@dataclass(eq=False)
class Line:
    at: int
    second: int
    speaker: int
    spoken: bool
    cues: set
    #: Each person's kind of mention, best first.
    mentions: dict = field(default_factory=dict)
    #: The text in lower case, without the nicks that it mentions.
    text: str = ""
    #: The rarity of each of its sixteen rarest words.
    words: dict = field(default_factory=dict)
    #: Its mean, first, last and topic vectors.
    vectors: np.ndarray = field(default_factory=lambda: np.zeros((4, 64)))
    #: Its dialogue acts. The tests copy them from its row, which they check separately.
    acts: dict = field(default_factory=dict)

    def __post_init__(self):
        self.minute = self.second // 60
        self.meaning = np.rint(127 * self.vectors[3])
        self.first_named, self.second_named, *_ = *self.mentions, None, None
        is_addressed = self.mentions and self.mentions[self.first_named] != COMMON
        self.addressee = self.first_named if is_addressed else None
        self.norm = math.hypot(*self.words.values())
        self.rarity = self.norm / math.sqrt(len(self.words) or 1)
        self.asks = "asks" in self.cues
        self.closes = bool(self.cues & {"thanks", "goodbye", "welcome"})


def read(messages, clocks, lexicon):
    """People and mentions come from the model's own roster, which is not compiled."""
    idf = lexicon["idf"]
    roster, lines = Roster(idf), []
    for at, (message, clock) in enumerate(zip(messages, clocks, strict=True)):
        text, second = message.text[:1000].strip(), int(clock)
        if message.kind == "system":
            cues = {"join"} if re.search("joined|entered", text) else set()
            lines.append(Line(at, second, roster.read_system(message.speaker, text), False, cues))
            continue
        speaker, people, kinds, text, bits = roster.read_spoken(message.speaker, text)
        mentions = {who: kind for who, kind in zip(people, kinds, strict=True) if who != NOBODY}
        cues = cues_of(text) | {cue for cue in ("bot", "addresses_stranger") if bits & BIT[cue]}
        cues |= {"action"} if message.kind == "action" else set()
        ids = map(id_of, words_of(text.lower()))
        rarest = sorted({(int(idf[word % IDF_SIZE]), word) for word in ids})[-16:]
        words = {word: rarity / 255 for rarity, word in rarest}
        vectors = summary(text.lower(), lexicon, _kind_of)
        lines.append(Line(at, second, speaker, True, cues, mentions, text.lower(), words, vectors))
    return lines


def words_of(text):
    """Return each word's first seven letters, or pairs of characters in an unspaced script."""
    words = []
    for kind, run in groupby(text, _kind_of):
        run = "".join(run)
        if kind == "letter":
            words.append(run[:7])
        elif kind == "unspaced":
            words += [one + other for one, other in pairwise(run)] or [run]
    return words


def _kind_of(character):
    if _UNSPACED.match(character):
        return "unspaced"
    return "letter" if character.isalnum() or _MARK.match(character) else None


def cues_of(text):
    lowered = text.lower()
    words = words_of(lowered)
    shape = "".join("w" if _kind_of(each) and each != "_" else each for each in lowered)
    found = {cue: set(words_of(signs)) & set(words) for cue, signs in _ANYWHERE.items()}
    found |= {cue: set(words_of(signs)) & set(words[:1]) for cue, signs in _FIRST.items()}
    found |= {
        "foreign": found["foreign"] or not lowered.isascii(),
        "asks": any(mark in text for mark in _QUESTION_MARKS),
        "ends_asking": text.endswith(_QUESTION_MARKS),
        "ends_stop": text.endswith((".", "\u3002", "\u0964")),
        "trails_off": text.endswith((",", ":", "..")),
        "opens_capital": text[:1].isupper(),
        "command": re.match("![^! ]", text),
        "correction": text.startswith(("*", "s/", "^")) or text.endswith("*"),
        "code": re.search(r"[`=]|[w_](_[w_]|/[w_/])|(^| )(?P<sign>[-/$])([w_]|(?P=sign))", shape),
    }
    return {cue for cue, sign in found.items() if sign}


def scaled(count):
    return math.log1p(min(count, 4095)) / 4


def nearness(line, others):
    """Return the nearness of the first of `others`, or 0 if there is none."""
    return 1.17 - 0.75 * scaled(abs(line.at - others[0].at)) if others else 0


def before(lines, line, reach):
    """Return the spoken lines within `reach` before `line`, latest first."""
    return [each for each in reversed(lines[max(line.at - reach, 0) : line.at]) if each.spoken]


def by(person, lines):
    return [line for line in lines if line.speaker == person]


def to(person, lines):
    return [line for line in lines if person is not None and line.addressee == person]


def addressing(lines):
    return [line for line in lines if line.addressee is not None]


def first(lines):
    return lines[0] if lines else None


def gaps(lines):
    """Return the minutes between neighbours in lines that run from the latest back."""
    return [later.minute - earlier.minute for later, earlier in pairwise(lines)]


def cosine(one, other):
    product = sum(rarity**2 for word, rarity in one.words.items() if word in other.words)
    return product and product / (one.norm * other.norm)


def echoes(lines, line):
    """Map each recent line to its share of this line's words, and this line to the remainder."""
    recent, whole = before(lines, line, RECENT), line.norm**2 + 0.1
    shares = {
        word: rarity**2 / (sum(word in each.words for each in recent) + 0.5) / whole
        for word, rarity in line.words.items()
    }
    found = {each: sum(shares.get(word, 0) for word in each.words) for each in recent}
    return found | {line: line.norm**2 / whole - sum(found.values())}
