"""Classifies and shortens lines of chat by their words. The heuristics are mostly for English."""

import re
import unicodedata
from collections.abc import Iterable

TITLE_LENGTH = 80
_MAX_SCANNED = 1000

_URL = re.compile(r"https?://([^\s/)>]+)[^\s)>]*")
_WORD = re.compile(r"[^\W_]+(?:'[^\W_]+)?")
#: Thai, Lao, Myanmar, Khmer, kana and Han have no spaces, so every two letters count as a word.
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0010ffff]{1,2}"
)
_HELLO = (
    r"(?:hi+|hey+a?|hel+o+w?|hallo|hiya|hola|yo|howdy|greetings|good (?:morning|afternoon|evening)"
    r"|morning|evening|i'?m back|back)"
)
_GREETING = re.compile(rf"\W*{_HELLO}\b", re.IGNORECASE)
_LEAD_IN = re.compile(
    rf"(?:[\s,.!:;)-]+|(?:{_HELLO}(?<!back)(?:\W+(?:all|guys|folks|there|every(?:one|body)|people))?"
    r"|ok(?:ay)?|so|well|uh?m+|hm+|ah+|btw|guys|anyways?"
    r"|(?:a )?(?:quick )?(?:question|q)(?=:))\b)*",
    re.IGNORECASE,
)
#: These words say nothing about a conversation's topic. All others are content words.
_FILLER = re.compile(
    rf"{_HELLO}|good|night|bye|ciao|cya|thanks?|thx|ty|ok(?:ay)?|yes|yeah|no|lol|(?:ha)+|hm+|sorry"
    r"|all|guys|folks|people|(?:any|some|every)(?:one|body)?|body|one|here|there|around|alive|awake"
    r"|how|what'?s?|up|is|are|am|it'?s?|i'?m?|me|my|you|u|a|an|the|to|with|of|for|and|this|that"
    r"|do|does|doing|going|have|got|can|could|would|may|please|pl[sz]|need|help|ask|question"
    r"|problem|issue|quick|today|knows?|test|ping|wb|welcome|again|so|well|in|on"
)
_ASKING = re.compile(
    r"[?\uff1f\u00bf\u061f]|\b(?:help|any ?(?:one|body)|some ?(?:one|body) (?:know|tell|explain)"
    r"|how (?:do|does|can|to|would|should|i)|is there|is it possible|where (?:is|are|can|do)"
    r"|what(?: is|'?s| are| do| does)|(?:can|do|should) i|(?:trying|how) to"
    r"|i (?:need|want|wonder)(?! to (?:go|sleep|say|thank))"
    r"|looking for an?|problems?|trouble|issues? with|errors?|fail(?:s|ed)|broken|crash(?:es|ed)"
    r"|freezes|unable|cannot|(?:can|won|doesn|isn)['\u2019]?t|(?:does|is|will|can) not"
    r"|not working)\b",
    re.IGNORECASE,
)


def is_small_talk(text: str) -> bool:
    """Small talk has under two content words. One is allowed for a nick, as in "hi ana"."""
    return _content_words(text) < 2


def is_greeting(text: str) -> bool:
    return bool(_GREETING.match(text)) and is_small_talk(text)


def asks_for_help(text: str) -> bool:
    words = _URL.sub("", text[:_MAX_SCANNED])
    if words.startswith("!") or not _ASKING.search(words):  # "!" starts a command to a bot.
        return False
    # One content word is enough in "how do I print?", but not in "ana, are you there?".
    needed = 1 if re.search(r"(?i)\b(?:how (?:do|can|to)|with)\b", words) else 2
    return _content_words(words) >= needed


def states_topic(text: str) -> bool:
    return _content_words(text) >= 5 or asks_for_help(text)


def without_addressee(text: str, nicks: Iterable[str]) -> str:
    first, _, rest = text.partition(" ")
    is_address = first.strip("@:,").casefold() in map(str.casefold, nicks)
    return rest if is_address and rest.strip() else text


def as_title(text: str, length: int = TITLE_LENGTH) -> str:
    words = " ".join(_URL.sub(r"\1/…", text[:_MAX_SCANNED]).split())
    lead_in = _LEAD_IN.match(words)
    return shorten(words[lead_in.end() if lead_in else 0 :] or words, length)


def shorten(text: str, length: int) -> str:
    """Put the text on one line of at most `length`, cut between words if that loses little."""
    text = " ".join(text.split())
    if len(text) <= length:
        return text
    space = text.rfind(" ", 2 * length // 3, length)
    return text[: space if space > 0 else length - 1].rstrip(" ,.;:") + "…"


def _content_words(text: str) -> int:
    text = text[:_MAX_SCANNED].lower()
    if not text.isascii():
        # Drop accents and vowel signs, which `re` would treat as the end of a word.
        letters = "".join(each for each in text if unicodedata.category(each)[0] != "M")
        text = _UNSPACED.sub(r" \g<0> ", letters.replace("\u2019", "'"))
    return sum(not _FILLER.fullmatch(word) for word in _WORD.findall(text))
