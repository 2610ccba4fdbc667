"""What the connector keeps from one connection to the next. A restart of the daemon loses it."""

from dataclasses import dataclass, field
from typing import TypeVar

MAX_REMEMBERED = 10_000

_Value = TypeVar("_Value")


@dataclass
class Memory:
    #: The message that each recent edit changed. A redacted edit no longer says that itself.
    edited: dict[str, str] = field(default_factory=dict)
    #: The verb of each recent privacy command that has been run, by its event's id.
    obeyed: dict[str, str] = field(default_factory=dict)
    #: The homeserver's time and the verb of each user's latest privacy command.
    choices: dict[str, tuple[int, str]] = field(default_factory=dict)
    #: The token of the last sync that was handled, and when it arrived.
    last_sync: tuple[str, float] | None = None


def remember(entries: dict[str, _Value], key: str, value: _Value) -> None:
    """Add an entry, and remove the oldest if there are too many."""
    entries.pop(key, None)
    entries[key] = value
    if len(entries) > MAX_REMEMBERED:
        del entries[next(iter(entries))]
