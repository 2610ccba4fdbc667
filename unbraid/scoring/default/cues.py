"""Finds cues in a message's text that show its purpose, such as asking, thanking or advising."""

import numpy as np

from unbraid.core.buffer import Array
from unbraid.scoring.default.compiled import inlined
from unbraid.scoring.default.words import id_of, kind_of

_ANYWHERE = {
    "greeting": "hi hello hey heya hiya howdy greetings morning evening hola yo sup",
    "thanks": "thanks thank thx thanx ty thnx tnx cheers thks appreciate",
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
    "negates": "not t dont doesnt didnt cant nothing",
    "outcome": "works worked working fixed solved tried did got says",
    "hedges": "maybe think probably might perhaps guess afaik iirc",
    "url": "http https www",
    "foreign": "unconvertable",  # the Ubuntu corpus's word for text that is not ASCII
}
_FIRST = {
    "opens_yes_no": "yes yeah yep yup ya yea no nope nah sure right correct exactly",
    "opens_ok": "ok okay k kk alright oh ah ahh cool great nice hmm hm hmmm well",
    "opens_wh": "what how why where when which who whats",
    "opens_verb": "is are can could does do did has have will would",
    "opens_and": "and but so or because then also if",
    "opens_pronoun": "it that its thats this they he she",
    "opens_fragment": "to in on with for from of at like as",
}
_OTHERS = (
    "action bot command asks ends_asking code opens_capital ends_stop trails_off correction "
    "addresses_stranger"
)
CUES = (*_ANYWHERE, *_FIRST, *_OTHERS.split())
#: A system line has no cue but `join`, which a spoken message never has.
BIT = {name: 1 << number for number, name in enumerate((*CUES, "join"))}

_QUESTION_MARKS = "?\uff1f\u061f"
_ENDINGS = {
    mark: BIT[cue]
    for cue, marks in (
        ("ends_asking", _QUESTION_MARKS),
        ("ends_stop", ".\u3002\u0964"),
        ("trails_off", ",:"),
        ("correction", "*"),
    )
    for mark in marks
}
_ASKS, _CODE, _FOREIGN = BIT["asks"], BIT["code"], BIT["foreign"]
_ASKING = tuple(map(ord, _QUESTION_MARKS))
_IN_CODE, _JOINS_CODE, _OPENS_CODE = (tuple(map(ord, each)) for each in ("`=", "_/", "/-$"))
_SPACE, _LAST_ASCII = ord(" "), 127


def _word_table() -> tuple[Array, Array]:
    """Return the cue words' sorted ids, and each one's cue bits as a first and as a later word."""
    bits: dict[int, list[int]] = {1 << 31: [0, 0]}  # a sentinel that is larger than any id
    for cue, words in (_ANYWHERE | _FIRST).items():
        for word in words.split():
            first, later = bits.get(id_of(word), (0, 0))
            bits[id_of(word)] = [first | BIT[cue], later | BIT[cue] * (cue in _ANYWHERE)]
    return np.array(sorted(bits)), np.array([bits[word] for word in sorted(bits)])


_CUE_WORDS, _WORD_BITS = _word_table()


def edge_cues(text: str) -> int:
    """Return the cues in how a text starts and ends. A leading nick must already be removed."""
    cues, first = _ENDINGS.get(text[-1:], 0), text[:1]
    if first.isupper():
        cues |= BIT["opens_capital"]
    elif first == "!" and text[1:2] not in "! ":
        cues |= BIT["command"]
    elif text.startswith(("*", "s/", "^")):
        cues |= BIT["correction"]
    return cues | BIT["trails_off"] if text.endswith("..") else cues


@inlined
def word_cues(ids: Array) -> int:
    cues = 0
    for place in range(len(ids)):
        low, span = 0, len(_CUE_WORDS)
        while span > 1:  # a binary search, with no branch to mispredict
            half = span // 2
            low += half * (_CUE_WORDS[low + half] <= ids[place])
            span -= half
        cues |= _WORD_BITS[low, min(place, 1)] * (_CUE_WORDS[low] == ids[place])
    return cues


@inlined
def character_cues(points: Array) -> int:
    """Code is a backtick or an equals sign, a_b or a/b, or a word that starts with / or - or $."""
    cues = 0
    for at in range(1, len(points)):
        point, before = points[at], points[at - 1]
        cues |= _ASKS * (point in _ASKING) | _FOREIGN * (point > _LAST_ASCII)
        cues |= _CODE * (point in _IN_CODE)
        if at + 1 < len(points) and (point in _JOINS_CODE or point in _OPENS_CODE):
            opens = point in _OPENS_CODE and (at == 1 or before == _SPACE)
            joins = point in _JOINS_CODE and kind_of(before) != 0
            if (opens or joins) and (kind_of(points[at + 1]) or points[at + 1] == point):
                cues |= _CODE
    return cues
