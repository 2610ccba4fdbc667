"""Finds names in text, in time that depends on the text and not on the number of names."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from unbraid.core.message import fold

#: Thai, Lao, Myanmar, Khmer, kana and Han have no spaces, and Korean joins particles to a name.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3\uff66-\uff9f"
    "\u1100-\u11ff\U00020000-\U0003ffff"
)
#: These accents and Indic vowel signs are parts of words, although \w does not match them.
_MARKS = "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
#: These end a Korean syllable or a kana that is written as several characters.
_ENDINGS = "\u1160-\u11ff\u3099\u309a"
#: A token is a word, a run of spaces, or any other character. A name is a run of whole tokens.
_TOKEN = re.compile(rf"(?:[^\W_{_UNSPACED}]++|[{_MARKS}])++|\s+|.[{_ENDINGS}]{{0,2}}")
_ASCII_TOKEN = re.compile(r"[a-z0-9]+|\s+|.")
_LETTERS = re.compile(rf"[^\W\d_](?:.*(?:[^\W\d_]|[{_MARKS}]))?")
_MIN_SHORT_FORM = 3


class Mention(NamedTuple):
    start: int
    end: int
    #: The name, as `fold_loosely` gives it.
    name: str


class NameFinder:
    def __init__(self, names: Iterable[str]) -> None:
        """The `names` are folded."""
        self._names = set(names)
        self._beginnings = set(self._names)
        for name in self._names:
            beginning = ""
            for token in _TOKEN.findall(name)[:-1]:
                self._beginnings.add(beginning := beginning + token)

    def find(self, text: str) -> Iterator[Mention]:
        """Yield the longest name at each place, from left to right."""
        if text.isascii():  # This is only for speed.
            tokens = folded = _ASCII_TOKEN.findall(text.lower())
        else:
            folded = list(map(_fold_token, tokens := _TOKEN.findall(text)))
        beginnings, done, offset = self._beginnings, 0, 0
        for first in [at for at, token in enumerate(folded) if token in beginnings]:
            if first < done:
                continue
            name, end, run = "", first, ""
            for last in range(first, len(folded)):
                if (run := run + folded[last]) not in beginnings:
                    break
                if run in self._names:
                    name, end = run, last + 1
            if name:
                start = offset + sum(map(len, tokens[done:first]))
                done, offset = end, start + sum(map(len, tokens[first:end]))
                yield Mention(start, offset, name)


@lru_cache(maxsize=4096)
def fold_loosely(name: str) -> str:
    """Like `fold`, but spacing and lookalikes such as full-width letters are ignored too."""
    return "".join(map(_fold_token, _TOKEN.findall(name.strip())))


def stem(name: str) -> str:
    """Remove what people add to a nick, as in ana_, [ana], ana2, ana|away and @ana:example.org."""
    letters = _LETTERS.search(name)
    first_part = re.split(r"[|\[:@]", name[letters.start() :])[0] if letters else ""
    return letters[0] if (letters := _LETTERS.search(first_part)) else name


def short_forms(name: str) -> set[str]:
    """Return what else people may call someone: a nick's stem, or each word of a full name."""
    forms = {stem(name), *map(stem, name.split())} - {name}
    return {each for each in forms if len(each) >= (_MIN_SHORT_FORM if each.isascii() else 2)}


@lru_cache(maxsize=10_000)
def _fold_token(token: str) -> str:
    if token.isspace():
        return " "
    # Turkish has a capital I with a dot, which case folding would leave on the small letter.
    return fold(unicodedata.normalize("NFKC", token)).replace("i\u0307", "i")
