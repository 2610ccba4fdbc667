"""IRC's formatting codes, which reach us in live lines and in logs alike."""

import re

# https://modern.ircdocs.horse/formatting: a colour takes one or two numbers; the rest take none.
_FORMATTING = re.compile(
    r"\x03(?:[0-9]{1,2}(?:,[0-9]{1,2})?)?"
    r"|\x04(?:[0-9a-fA-F]{6}(?:,[0-9a-fA-F]{6})?)?"
    r"|\x1b\[[0-9;]*m"  # a terminal's colours, in what was copied from one
    r"|[\x02\x0f\x11\x16\x1d\x1e\x1f]"
)


def plain(text: str) -> str:
    """Without colours, bold and the like, and with U+FFFD for NUL, which databases refuse."""
    return _FORMATTING.sub("", text).replace("\0", "\ufffd")
