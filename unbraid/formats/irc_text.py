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
_NETWORK = r"(?i:discord|gitter|irc|jabber|matrix|mattermost|slack|telegram|tg|xmpp|zulip|[dmst])"
#: Bridges write: <ana> hi, [ana] hi, (ana) hi, Ana Lee: hi, [slack] <ana> hi, or * ana waves.
#: Only a known network may precede a name that is not in angle brackets, as [ana] bo: hi is ana's.
_RELAYED = re.compile(
    rf"(?:[\[(][\w. -]{{1,30}}[\])] ?(?=<[^<>]{{1,100}}>:?(?: |$))|[\[(]{_NETWORK}[\])] ?)?"
    r"(?:\*\*)?(?:<([^<>]{1,100})>|\[([^\[\]]{1,100})\]|\(([^()]{1,100})\)|«([^«»]{1,100})»"
    r"|`([^`]{1,100})`|\* (?P<acting>\S{1,100})"
    r"|([^\s:*]{1,40}+(?: [^\s:*]{1,40}+){0,3}+)(?=(?:\*\*)?:))(?:\*\*:?|:\*\*|:)?(?:\s|$)"
)
#: A relayed line has a colon after the name, or else starts with one of these.
RELAY_MARKS = "<[(«`*"
#: Some bridges add the network to a name, as in ana@discord.
_AT_NETWORK = re.compile(r"(?<=\S)@[\w.-]+$")
#: Bridges put these invisible characters into a nick, so that its owner is not notified.
_INVISIBLE = re.compile("[\u200b-\u200d\ufeff]")


def plain(text: str) -> str:
    """Remove formatting codes, and replace NUL, which databases refuse, with U+FFFD."""
    return _FORMATTING.sub("", text).replace("\0", "\ufffd")


def without_rank(nick: str) -> str:
    """Remove prefixes such as an operator's @. No nick can start with one of them."""
    return nick.lstrip(_RANKS).strip() or nick


def split_relayed(text: str) -> tuple[str, str, bool] | None:
    """Return the name that a bridge put first, the rest, and whether that is an action."""
    if not (said := _RELAYED.match(text)):
        return None
    name = _AT_NETWORK.sub("", _INVISIBLE.sub("", said[said.lastindex or 0])).strip()
    return (without_rank(name), text[said.end() :], bool(said["acting"])) if name else None


def unrelayed(message: Message, relays: Collection[str]) -> Message:
    """Credit a bridge's message to its original speaker. `relays` holds case-folded nicks."""
    is_bridged = message.kind != "system" and message.speaker.casefold() in relays
    if is_bridged and (said := split_relayed(message.text)):
        speaker, text, is_action = said
        kind = "action" if is_action else message.kind
        # The account is the bridge's. If it were kept, the bridge could erase everyone's messages.
        return replace(message, speaker=speaker, text=text, kind=kind, account=None)
    return message
