"""What may not be stored."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from unbraid.core.message import Message

#: The origin of an opt-out that holds in all of them.
EVERYWHERE = "*"


class Person(NamedTuple):
    origin: str
    #: Case-folded.
    name: str
    #: If not, it is a nick, which anyone may take.
    is_account: bool


@dataclass
class Rules:
    #: What was said before it has been deleted.
    horizon: datetime | None = None
    #: Until when, or None for good.
    opted_out: dict[Person, datetime | None] = field(default_factory=dict)

    def is_too_old(self, message: Message) -> bool:
        return self.horizon is not None and message.time < self.horizon

    def screen(self, message: Message) -> Message:
        """Of someone who opted out only the place is kept, as a system line that models skip."""
        for person in people_in(message) if self.opted_out else ():
            if person in self.opted_out:
                until = self.opted_out[person]
                if until is None or message.time <= until:
                    return replace(message, speaker="", text="", kind="system", account=None)
        return message

    def bars_payload(self, origin: str, payload: bytes) -> bool:
        lasting = (person for person, until in self.opted_out.items() if until is None)
        return has_name(payload, (p.name for p in lasting if p.origin in (origin, EVERYWHERE)))


def people_in(message: Message) -> list[Person]:
    return [
        Person(origin, name.casefold(), is_account)
        for name, is_account in ((message.speaker, False), (message.account, True))
        for origin in (message.origin, EVERYWHERE)
        if name
    ]


def has_name(payload: bytes, names: Iterable[str]) -> bool:
    """A payload that made no sense has no speaker, so a name counts if it is there as a string."""
    text = payload.decode(errors="replace").casefold()
    spellings = (each for name in names for each in (name, name.title(), name.upper()))
    forms = (json.dumps(each, ensure_ascii=flag) for each in spellings for flag in (True, False))
    return any(form.casefold() in text for form in forms)
