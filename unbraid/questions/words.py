"""Splits a text into words and signs, and finds the row of each in the table of word vectors."""

import re
from bisect import bisect_left
from functools import lru_cache
from typing import NamedTuple
from zlib import crc32

from unbraid.core.buffer import Array

#: The table starts with a row for each of these. The rows of the words follow, in order of key.
SIGNS = ("edge", "unknown", "mention", "url", "code", "number", "sign", *"?!.,:;'\"()`/=+*>-")
_EDGE, _UNKNOWN, _MENTION, _URL, _CODE, _NUMBER, _OTHER_SIGN = range(7)
#: The size of a text's signature, in which each word of over three letters sets one bit.
SIGNATURE_BYTES = 64

_MAX_CHARACTERS, _FIRST_TOKENS, _LAST_TOKENS = 1000, 32, 8
#: These are the limits with which the keys were made.
_MAX_LETTERS, _MIN_PREFIX = 12, 3
#: Thai, Lao, Myanmar, Khmer, kana and Han have no spaces, so each character counts as a word.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
#: These accents and Indic vowel signs are parts of words, although \w does not match them.
_MARKS = "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_WORD = re.compile(rf"[\w{_MARKS}]+")
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]")
#: A token is a mention (as "@ana" or an opening "ana:"), a URL, code, a word or a run of one sign.
_TOKEN = re.compile(
    rf"https?://\S+|^[^\s:]+:(?= )|[\w{_MARKS}]+|@[\w-]+:?|```.+?(?:```|$)|\?+|!+|\.+|\S", re.DOTALL
)
_ALIKE = {"\uff1f": "?", "\u00bf": "?", "\u061f": "?", "\u2019": "'", "\u3002": ".", "\uff0c": ","}


class Text(NamedTuple):
    #: The table's row for each token. The first is 0, which marks the edge between two texts.
    rows: tuple[int, ...]
    words: tuple[str, ...]
    signature: bytes


class Vocabulary:
    """The words that have vectors. It knows them only by `keys`, which are sorted hashes."""

    def __init__(self, keys: Array) -> None:
        self._keys = keys.data
        self._text_of = lru_cache(maxsize=2048)(self._read)
        self._token_of = lru_cache(maxsize=16384)(self._describe)

    def text(self, text: str) -> Text:
        return self._text_of(text[:_MAX_CHARACTERS])

    def _read(self, text: str) -> Text:
        text, is_ascii = text.lower(), text.isascii()
        tokens = _TOKEN.findall(text if is_ascii else _IS_UNSPACED.sub(r" \g<0> ", text)) or [" "]
        rows, bits, words = zip(*map(self._token_of, tokens), strict=True)
        if len(rows) > _FIRST_TOKENS + _LAST_TOKENS:
            rows = rows[:_FIRST_TOKENS] + rows[-_LAST_TOKENS:]
        if not is_ascii:  # A nick in a script without spaces was split into characters.
            words += tuple(_WORD.findall(text))
        return Text((_EDGE, *rows), words, sum(set(bits[:_FIRST_TOKENS])).to_bytes(SIGNATURE_BYTES))

    def _describe(self, token: str) -> tuple[int, int, str]:
        """Return the token's row, its bit of the signature, and the name that it may be."""
        row, stem = self._find(token), token[:6].encode(errors="replace")
        is_topical = len(token) > 3 and (row == _UNKNOWN or row >= len(SIGNS))
        bit = is_topical << crc32(stem) % (8 * SIGNATURE_BYTES)
        return row, bit, name_of(token) if row == _MENTION else token

    def _find(self, token: str) -> int:
        if len(token) > 1 and (token[0] == "@" or token[-1] == ":"):
            return _MENTION
        if token.startswith(("http://", "https://")):
            return _URL
        if token.startswith("```"):
            return _CODE
        if not _WORD.match(token):
            sign = _ALIKE.get(token[0], token[0])
            return SIGNS.index(sign) if sign in SIGNS else _OTHER_SIGN
        return _NUMBER if token.isdigit() else self._longest_prefix(token)

    def _longest_prefix(self, word: str) -> int:
        """An unknown word takes the row of its longest known prefix. A key is an FNV-1a hash."""
        keys, key = [], 0x811C9DC5
        for letter in word[:_MAX_LETTERS]:
            keys.append(key := (key ^ ord(letter)) * 0x01000193 & 0xFFFFFFFF)
        for key in reversed(keys[min(len(word), _MIN_PREFIX) - 1 :]):
            place = bisect_left(self._keys, key)
            if place < len(self._keys) and self._keys[place] == key:
                return len(SIGNS) + place
        return _UNKNOWN


@lru_cache(maxsize=4096)
def name_of(speaker: str) -> str:
    """Return the longest word of a nick. A text that has this word is taken to name the speaker."""
    return max(_WORD.findall(speaker.lower()), key=len, default="")
