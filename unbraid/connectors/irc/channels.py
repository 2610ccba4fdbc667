"""Tracks the configured channels: whether we are in each, who else is, and when to retry a JOIN."""

import string
from dataclasses import dataclass, field
from datetime import datetime

_MAX_BACKOFF = 300.0
_MIN_BACKOFF = 2.0
_CHANNELS_PER_JOIN = 4  # so that the names and keys fit in a line's 512 bytes

# https://modern.ircdocs.horse/#casemapping-parameter
_CASE_MAPPINGS = {
    name: str.maketrans(string.ascii_uppercase + upper, string.ascii_lowercase + lower)
    for name, upper, lower in (
        ("ascii", "", ""),
        ("rfc1459", "[]\\^", "{}|~"),
        ("strict-rfc1459", "[]\\", "{}|"),
        ("rfc1459-strict", "[]\\", "{}|"),
    )
}


@dataclass
class Channel:
    #: The name as it is configured. Stored messages use `id`, which is in lower case.
    name: str
    key: str | None
    joined: bool = False
    members: set[str] = field(default_factory=set)
    #: When and why we left the channel. The time is None if it is not known.
    left: tuple[datetime | None, str] = (None, "the daemon was not running")
    next_try: float = 0.0
    backoff: float = _MIN_BACKOFF

    @property
    def id(self) -> str:
        return self.name.lower()

    def leave(self, when: datetime | None, reason: str) -> None:
        self.members.clear()
        if self.joined:
            self.joined, self.left = False, (when, reason)


class Channels:
    def __init__(self, keys: dict[str, str | None]) -> None:
        self._all = [Channel(name, key) for name, key in keys.items()]
        self.use_case_mapping("rfc1459")

    def use_case_mapping(self, name: str) -> None:
        self._mapping = _CASE_MAPPINGS.get(name)
        self._by_name = {self.fold(each.name): each for each in self._all}

    def fold(self, name: str) -> str:
        """Fold a nick or a channel name for comparison, by the server's case mapping."""
        return name.translate(self._mapping) if self._mapping else name.casefold()

    def get(self, name: str) -> Channel | None:
        return self._by_name.get(self.fold(name))

    def joined(self) -> list[Channel]:
        return [each for each in self._by_name.values() if each.joined]

    def disconnected(self, when: datetime | None, reason: str = "disconnected") -> None:
        for each in self._all:
            each.leave(when, reason)
            each.next_try, each.backoff = 0.0, _MIN_BACKOFF

    def next_join(self, now: float) -> list[str]:
        """Return the JOIN arguments for channels that are due a retry, and double their backoff."""
        due = [each for each in self._by_name.values() if not each.joined and each.next_try <= now]
        due = sorted(due, key=lambda each: each.next_try)[:_CHANNELS_PER_JOIN]
        due.sort(key=lambda each: not each.key)  # keys are matched to channels by position
        for each in due:
            if now - each.next_try > _MAX_BACKOFF:  # the last join succeeded long ago
                each.backoff = _MIN_BACKOFF
            each.next_try, each.backoff = now + each.backoff, min(2 * each.backoff, _MAX_BACKOFF)
        names, keys = (each.name for each in due), (each.key for each in due if each.key)
        return [",".join(names), ",".join(keys)] if due else []
