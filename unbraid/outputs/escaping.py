"""Replaces control characters, so that chat cannot send commands to a terminal."""

from msgspec import json

from unbraid.core.message import UNPRINTABLE

_REPLACEMENTS = {"\t": " ", "\n": " ⏎ ", "\r": ""}


def printable(text: str) -> str:
    if text.isprintable():
        return text
    return UNPRINTABLE.sub(lambda match: _REPLACEMENTS.get(match[0], "\ufffd"), text)


def printable_json(fields: object) -> str:
    text = json.format(json.encode(fields), indent=0).decode()
    return text if text.isprintable() else UNPRINTABLE.sub(lambda m: f"\\u{ord(m[0]):04x}", text)
