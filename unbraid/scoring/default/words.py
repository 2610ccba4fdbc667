"""A message's words, and the cues in it that do not depend on who is listening."""

import re
from functools import lru_cache
from zlib import crc32

from unbraid.core.message import Message

#: Only the start of a long paste is read.
MAX_CHARACTERS = 1000
#: Words are hashed into a table of idf, so a model holds no text. Its values run from 0 to 1.
IDF_SIZE = 1 << 17
_STEM = 7

_ANYWHERE = {
    "greeting": "hi hello hey heya hiya howdy greetings morning evening hola yo sup",
    "thanks": "thanks thank thx thanx ty thnx tnx cheers thks appreciate appreciated",
    "goodbye": "bye goodbye night goodnight cya later brb bbl gtg",
    "welcome": "np yw welcome prob probs worries",
    "laughter": "lol haha hahaha heh hehe hah rofl lmao xd",
    "anyone": "anyone anybody someone somebody any1 guys everyone folks",
    "you": "you your u ur youre",
    "i": "i my im me ive",
    "it": "it that its thats this them those",
    "advice": "try sudo should use run check type paste pastebin",
    "trouble": "help problem error question issue trying trouble",
    "sorry": "sorry oops nevermind nvm meant mean",
    "still": "still again already too also either same",
}
_FIRST = {
    "opens_yes_no": "yes yeah yep yup ya yea no nope nah sure right correct exactly",
    "opens_ok": "ok okay k kk alright oh ah ahh cool great nice hmm hm hmmm well",
    "opens_wh": "what how why where when which who whats",
    "opens_verb": "is are can could does do did has have will would",
    "opens_and": "and but so or because then also if",
}
_SHAPES = (
    "join action bot command asks ends_asking url code opens_capital ends_stop trails_off "
    "correction foreign"
)
CUES = (*_ANYWHERE, *_FIRST, *_SHAPES.split(), "addresses_stranger")
BIT = {name: 1 << number for number, name in enumerate(CUES)}

_CUE_ANYWHERE = {word: BIT[cue] for cue, words in _ANYWHERE.items() for word in words.split()}
_CUE_FIRST = {word: BIT[cue] for cue, words in _FIRST.items() for word in words.split()}
_WORD = re.compile(r"\w+")
#: Thai, Lao, Myanmar, Khmer, kana and Han have no spaces, so each two characters count as a word.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
#: To `re`, an accent or an Indian vowel sign is no part of a word.
_MARKS = "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_ANY_WORD = re.compile(f"([{_UNSPACED}]+)|((?:[^\\W{_UNSPACED}]|[{_MARKS}])+)")
_QUESTION_MARKS = ("?", "\uff1f", "\u061f")
_CODE = re.compile(r"(?:^|\s)(?:~?/\w|--?[a-z]|\$)|[`=]|\w[_/]\w|\(\)")
_JOIN = re.compile(r"\b(?:joined|entered)\b")
_BOT = re.compile(r"bot(?:u|tu)?[\d_]*$")


def split_words(lowered: str) -> list[str]:
    if lowered.isascii():
        return _WORD.findall(lowered)
    words = []
    for run, word in _ANY_WORD.findall(lowered):
        words += [word] if word else [run[at : at + 2] for at in range(max(len(run) - 1, 1))]
    return words


@lru_cache(maxsize=1 << 15)
def word_id(word: str) -> int:
    """Equal for words that start alike, such as "install" and "installing". Never 0."""
    return crc32(word[:_STEM].encode()) or 1


def word_cues(words: list[str]) -> int:
    cues = _CUE_FIRST.get(words[0], 0) if words else 0
    for word in _CUE_ANYWHERE.keys() & words:
        cues |= _CUE_ANYWHERE[word]
    return cues


def shape_cues(message: Message, text: str) -> int:
    """`text` is the message's text without a leading nick."""
    if message.kind == "system":
        return BIT["join"] if _JOIN.search(text) else 0
    last = text[-1:]
    return (
        BIT["action"] * (message.kind == "action")
        | BIT["bot"] * bool(_BOT.search(message.speaker.lower()))
        | BIT["command"] * (text[:1] == "!" and text[1:2] not in "! ")
        | BIT["asks"] * ("?" in text or "\uff1f" in text or "\u061f" in text)
        | BIT["ends_asking"] * (last in _QUESTION_MARKS)
        | BIT["url"] * ("://" in text or "www." in text)
        | BIT["code"] * bool(_CODE.search(text))
        | BIT["opens_capital"] * text[:1].isupper()
        | BIT["ends_stop"] * (last in (".", "\u3002", "\u0964"))
        | BIT["trails_off"] * (text.endswith(("..", ",", ":")))
        | BIT["correction"] * (last == "*" or text.startswith(("*", "s/", "^")))
        | BIT["foreign"] * (not text.isascii() or "<unconvertable>" in text)
    )
