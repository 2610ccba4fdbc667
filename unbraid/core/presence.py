"""Reads the system lines which say that somebody has come, gone or changed their nick."""

import re

from unbraid.core.message import Message

RENAMED = "is now known as "
_HOST = r"(?:[\[(]\S*[\])]\s+)?"
_JOINING = re.compile(rf"{_HOST}(?:has )?joined\b")
_QUITTING = re.compile(rf"{_HOST}has quit\b")
_LEAVING = re.compile(rf"{_HOST}(?:has (?:left|quit)|was kicked|left the)\b")


def new_nick(message: Message) -> str | None:
    is_rename = message.kind == "system" and message.text.startswith(RENAMED)
    return (is_rename and message.text.removeprefix(RENAMED).strip()) or None


def says_joined(message: Message) -> bool:
    return message.kind == "system" and bool(_JOINING.match(message.text))


def says_left(message: Message) -> bool:
    return message.kind == "system" and bool(_LEAVING.match(message.text))


def says_quit(message: Message) -> bool:
    return message.kind == "system" and bool(_QUITTING.match(message.text))


def is_variant(nick: str, of: str) -> bool:
    """Whether a nick is another one with something added, as in ana_, ana2 or ana|away."""
    return nick.startswith(of) and not nick[len(of) : len(of) + 1].isalpha()
