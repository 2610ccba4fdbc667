"""The channels that we mean to be in: whether we are, who else is, and when to try again."""

import string
from dataclasses import dataclass, field
from datetime import datetime

_LONGEST_WAIT = 300.0
_FIRST_WAIT = 2.0
_CHANNELS_A_LINE = 4  # with their keys, within a line's 512 bytes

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
class Room:
    #: As configured. Stored messages have it in lower case.
    name: str
    key: str | None
    joined: bool = False
    members: set[str] = field(default_factory=set)
    #: When and why we stopped hearing it. No time means before this process began.
    left: tuple[datetime | None, str] = (None, "the daemon was not running")
    next_try: float = 0.0
    wait: float = _FIRST_WAIT

    @property
    def channel(self) -> str:
        return self.name.lower()

    def leave(self, when: datetime, reason: str) -> None:
        if self.joined:
            self.joined, self.left = False, (when, reason)
            self.members.clear()


class Rooms:
    def __init__(self, keys: dict[str, str | None]) -> None:
        self._all = [Room(name, key) for name, key in keys.items()]
        self.use_case_mapping("rfc1459")

    def use_case_mapping(self, name: str) -> None:
        self._mapping = _CASE_MAPPINGS.get(name)
        self._by_name = {self.fold(room.name): room for room in self._all}

    def fold(self, name: str) -> str:
        """Equal for two nicks or channels that this server takes for the same."""
        return name.translate(self._mapping) if self._mapping else name.casefold()

    def get(self, name: str) -> Room | None:
        return self._by_name.get(self.fold(name))

    def joined(self) -> list[Room]:
        return [room for room in self._by_name.values() if room.joined]

    def disconnected(self, when: datetime) -> None:
        for room in self._all:
            room.leave(when, "disconnected")
            room.next_try, room.wait = 0.0, _FIRST_WAIT

    def next_join(self, now: float) -> list[str]:
        """The arguments of a JOIN for some rooms that are due a try; each then waits longer."""
        due = [room for room in self._by_name.values() if not room.joined and room.next_try <= now]
        due = sorted(due, key=lambda room: room.next_try)[:_CHANNELS_A_LINE]
        due.sort(key=lambda room: not room.key)  # keys are matched to channels by position
        for room in due:
            if now - room.next_try > _LONGEST_WAIT:  # it had been in the room for a good while
                room.wait = _FIRST_WAIT
            room.next_try, room.wait = now + room.wait, min(2 * room.wait, _LONGEST_WAIT)
        names, keys = (room.name for room in due), (room.key for room in due if room.key)
        return [",".join(names), ",".join(keys)] if due else []
