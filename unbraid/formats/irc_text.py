"""Handles IRC's formatting codes, nick prefixes and relay bots, for both live chat and logs."""

import re
from collections.abc import Collection

from msgspec.structs import replace

from unbraid.core.message import Message

# https://modern.ircdocs.horse/formatting: a colour takes one or two numbers; the rest take none.
_FORMATTING = re.compile(
    r"\x03(?:[0-9]{1,2}(?:,[0-9]{1,2})?)?"
    r"|\x04(?:[0-9a-fA-F]{6}(?:,[0-9a-fA-F]{6})?)?"
    r"|\x1b\[[0-9;]*m"  # ANSI colours, in text that was copied from a terminal
    r"|[\x02\x0f\x11\x16\x1d\x1e\x1f]"
)
_RANKS = "~&@%+! "
#: Bridges write: <ana> hi, [ana] hi, [slack] <ana> hi, or * ana waves.
_RELAYED = re.compile(
    r"(?:(?:\[\w+\] ?)?<(?P<angled>[^<>]{1,100})>"
    r"|\[(?P<square>[^\[\]]{1,100})\]|\* (?P<acting>\S{1,100})):?(?: |$)"
)
#: Bridges put these invisible characters into a nick, so that its owner is not notified.
_INVISIBLE = re.compile("[\u200b-\u200d\ufeff]")


def plain(text: str) -> str:
    """Remove formatting codes, and replace NUL, which databases refuse, with U+FFFD."""
    return _FORMATTING.sub("", text).replace("\0", "\ufffd")


def without_rank(nick: str) -> str:
    """Remove prefixes such as an operator's @. No nick can start with one of them."""
    return nick.lstrip(_RANKS).strip() or nick


def unrelayed(message: Message, relays: Collection[str]) -> Message:
    """Credit a bridge's message to its original speaker. `relays` holds case-folded nicks."""
    if message.speaker.casefold() in relays and (said := _RELAYED.match(message.text)):
        speaker = without_rank(
            _INVISIBLE.sub("", said["angled"] or said["square"] or said["acting"])
        )
        kind = "action" if said["acting"] else message.kind
        # The account is the bridge's. If it were kept, the bridge could erase everyone's messages.
        return replace(
            message, speaker=speaker, text=message.text[said.end() :], kind=kind, account=None
        )
    return message
