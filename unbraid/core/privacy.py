"""The rules on what may be stored: opt-outs and the retention horizon."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from unbraid.core.message import Message
from unbraid.core.presence import new_nick

#: An opt-out with this origin applies in every origin.
EVERYWHERE = "*"


class Person(NamedTuple):
    """A case-folded name, which is either an account or a nick that anyone may take."""

    origin: str
    name: str
    is_account: bool


@dataclass
class PrivacyRules:
    #: Retention has deleted every message from before this time.
    horizon: datetime | None = None
    #: When each person's opt-out ends, or None if it has no end.
    opted_out: dict[Person, datetime | None] = field(default_factory=dict)
    #: Opt-outs that are yet to be stored: nicks that someone has changed to, and from which nick.
    followed: dict[Person, str] = field(default_factory=dict)

    def is_too_old(self, message: Message) -> bool:
        return self.horizon is not None and message.time < self.horizon

    def apply_opt_outs(self, message: Message) -> Message:
        """Erase the message if its speaker has opted out. An opt-out follows a change of nick."""
        for person in _identities_of(message) if self.opted_out else ():
            if person in self.opted_out:
                until = self.opted_out[person]
                if until is None and not person.is_account and (nick := new_nick(message)):
                    self._follow(Person(message.origin, nick.casefold(), False), person.name)
                if until is None or message.time <= until:
                    return erased(message)
        return message

    def forbids_payload(self, origin: str, payload: bytes) -> bool:
        lasting = (person for person, until in self.opted_out.items() if until is None)
        return has_name(payload, (p.name for p in lasting if p.origin in (origin, EVERYWHERE)))

    def _follow(self, renamed: Person, old_nick: str) -> None:
        self.opted_out[renamed] = None
        self.followed.setdefault(renamed, old_nick)


def erased(message: Message) -> Message:
    """Return what is kept of an erased message: an empty system line, which models skip."""
    return replace(message, speaker="", text="", kind="system", account=None)


def _identities_of(message: Message) -> list[Person]:
    return [
        Person(origin, name.casefold(), is_account)
        for name, is_account in ((message.speaker, False), (message.account, True))
        for origin in (message.origin, EVERYWHERE)
        if name
    ]


def has_name(payload: bytes, names: Iterable[str]) -> bool:
    """Look for any of the names as a JSON string, since a rejected payload has no known speaker."""
    text = payload.decode(errors="replace").casefold()
    spellings = (each for name in names for each in (name, name.title(), name.upper()))
    forms = (json.dumps(each, ensure_ascii=flag) for each in spellings for flag in (True, False))
    return any(form.casefold() in text for form in forms)
