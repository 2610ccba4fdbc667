"""Recognises a line of a log in the message that an older version stored for it.

Versions differ in which lines are events, in how they word them, and in which lines they join.
"""

import re

from unbraid.core.message import Message
from unbraid.core.presence import new_nick, says_joined, says_left

_WORD = re.compile(r"\w+")
_COMING, _GOING = {"joined"}, {"left", "quit"}


def likeness(line: Message, stored: Message) -> float:
    """Return 0 if they cannot be readings of one line, or else the share of words in common."""
    if not (line.text and stored.text):
        return 0
    text, old = line.text.partition("\n")[0], stored.text.partition("\n")[0]
    is_same_speaker = line.speaker == stored.speaker
    if line.kind != "system":
        if stored.kind == "system" and not stored.speaker:
            return float(line.speaker in old and old.endswith(f" {text}"))
        is_part = f"{line.text}\n".startswith(f"{stored.text}\n") or stored.text.startswith(
            f"{line.text}\n"
        )
        return float(is_same_speaker and is_part)
    if stored.kind == "message" and _WORD.search(stored.speaker) and not old.endswith(text):
        return 0
    if _event(stored) and (_event(line) != _event(stored) or not is_same_speaker):
        return 0
    ours, theirs = _words(f"{line.speaker} {text}"), _words(f"{stored.speaker} {old}")
    if (ours & _COMING and theirs & _GOING) or (ours & _GOING and theirs & _COMING):
        return float(ours == theirs)
    shared = len(ours & theirs)
    is_alike = _words(line.speaker) <= theirs and 2 * shared >= min(len(ours), len(theirs))
    # A translated join shares only the nick, but its host mask shows that it is no action.
    has_more = (ours & theirs) - _words(line.speaker) or "@" in old
    return shared / len(ours | theirs) if shared and is_alike and has_more else 0


def _event(message: Message) -> str | None:
    return "join" if says_joined(message) else "leave" if says_left(message) else new_nick(message)


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.casefold())) - {"has"}
