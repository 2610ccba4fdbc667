"""Which messages count as speech, who said them, and whom they name."""

import re
from functools import lru_cache

from unbraid.core.message import Message

_BOT = re.compile(r"(?:[a-z]Bot|[\W_][Bb]ot\]?|^[Bb]ot|^ubot+u)\d*$|^(?:Chan|Nick)Serv$")


def is_shown(message: Message) -> bool:
    """Every message is shown, except system lines and those that were deleted or erased."""
    return bool(message.text) and message.kind != "system"


def is_spoken(message: Message) -> bool:
    """A spoken message is a shown one that comes from a person, and not from a bot."""
    return is_shown(message) and not looks_like_a_bot(message.speaker)


@lru_cache(maxsize=4096)
def looks_like_a_bot(nick: str) -> bool:
    return bool(_BOT.search(nick))


def same_person(one: Message, other: Message) -> bool:
    if one.account and other.account:
        return one.account == other.account
    return one.speaker.lower() == other.speaker.lower()


def names(text: str, speaker: str) -> bool:
    """Whether the text has the speaker's name as a whole word, in any letter case."""
    name, text = speaker.lower(), text.lower()
    return bool(name) and name in text and bool(_as_word(name).search(text))


@lru_cache(maxsize=4096)
def _as_word(name: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![0-9a-z_]){re.escape(name)}(?![0-9a-z_])")
