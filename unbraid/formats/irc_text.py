"""IRC's formatting codes, ranks and relay bots, which reach us in live lines and in logs alike."""

import re
from collections.abc import Collection

from msgspec.structs import replace

from unbraid.core.message import Message

# https://modern.ircdocs.horse/formatting: a colour takes one or two numbers; the rest take none.
_FORMATTING = re.compile(
    r"\x03(?:[0-9]{1,2}(?:,[0-9]{1,2})?)?"
    r"|\x04(?:[0-9a-fA-F]{6}(?:,[0-9a-fA-F]{6})?)?"
    r"|\x1b\[[0-9;]*m"  # a terminal's colours, in what was copied from one
    r"|[\x02\x0f\x11\x16\x1d\x1e\x1f]"
)
_RANKS = "~&@%+! "
#: As bridges write it: <ana> hi, [ana] hi, [slack] <ana> hi, or * ana waves.
_RELAYED = re.compile(
    r"(?:(?:\[\w+\] ?)?<(?P<angled>[^<>]{1,100})>"
    r"|\[(?P<square>[^\[\]]{1,100})\]|\* (?P<acting>\S{1,100})):?(?: |$)"
)
#: They put these into a nick, so that its owner is not pinged.
_UNSEEN = re.compile("[\u200b-\u200d\ufeff]")


def plain(text: str) -> str:
    """Without colours, bold and the like, and with U+FFFD for NUL, which databases refuse."""
    return _FORMATTING.sub("", text).replace("\0", "\ufffd")


def without_rank(nick: str) -> str:
    """The marks of an operator and the like, which no nick can start with."""
    return nick.lstrip(_RANKS).strip() or nick


def unrelayed(message: Message, relays: Collection[str]) -> Message:
    """What a bridge passes on is its first speaker's. From anyone else, it is a quotation.

    `relays` are case-folded.
    """
    if message.speaker.casefold() in relays and (said := _RELAYED.match(message.text)):
        speaker = without_rank(_UNSEEN.sub("", said["angled"] or said["square"] or said["acting"]))
        kind = "action" if said["acting"] else message.kind
        # The account is the bridge's, and must not be able to erase everyone's words.
        return replace(
            message, speaker=speaker, text=message.text[said.end() :], kind=kind, account=None
        )
    return message
