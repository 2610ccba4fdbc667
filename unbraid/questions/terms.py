"""Turns text into the terms of the word index, in the same way for every language and database.

Stored terms come from this code, so a change here needs a migration that empties the index.
"""

import re
import unicodedata

#: Cutting words short stands in for a stemmer, which would have to know the language.
_LETTERS = 6
_ENGLISH_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|es|s|e)\b")
_ACCENTS = re.compile("[\u0300-\u036f]")
#: Thai, Lao, Myanmar, Khmer, kana and Han have no spaces, so each pair of letters is a term.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30ff\u3400-\u9fff"
#: The vowel signs of Indian scripts are parts of words, though `\w` does not match them.
_WORD = re.compile(rf"([{_UNSPACED}]+)|((?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])+)")


def terms_of(text: str) -> list[str]:
    """Return the text's distinct terms, in order. No term has an ASCII space or punctuation."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text)))
    terms = []
    for unspaced, word in _WORD.findall(_ENGLISH_ENDING.sub("", text.casefold())):
        if word:
            terms.append(word[:_LETTERS])
        else:
            terms += [unspaced[at : at + 2] for at in range(max(len(unspaced) - 1, 1))]
    return list(dict.fromkeys(terms))
