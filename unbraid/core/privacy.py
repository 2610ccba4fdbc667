"""The rules on what may be stored: opt-outs and the retention horizon."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

from msgspec.structs import replace

from unbraid.core.message import MAX_NAME, Message, fold
from unbraid.core.presence import is_variant, new_nick, says_quit

#: An opt-out with this origin applies in every origin.
EVERYWHERE = "*"
#: A quit or a change of nick is stored once for each channel, all within this time.
_COPIES_WITHIN = timedelta(seconds=2)
_BETWEEN_QUOTES = re.compile(r'(?:[^"\\]++|\\.)++', re.DOTALL)
#: JSON writes a character as at most two escapes, each of six characters.
_MAX_ESCAPED_NAME = 12 * MAX_NAME


class Person(NamedTuple):
    """A name as `fold` gives it, which is either an account or a nick that anyone may take."""

    origin: str
    name: str
    is_account: bool


class OptOut(NamedTuple):
    until: datetime | None
    follows: str


@dataclass
class PrivacyRules:
    #: Retention has deleted every message from before this time.
    horizon: datetime | None = None
    #: When each person's opt-out ends, or None if it has no end.
    opted_out: dict[Person, datetime | None] = field(default_factory=dict)
    #: For a nick that is opted out only because someone changed to it, the nick that opted out.
    follows: dict[Person, str] = field(default_factory=dict)
    #: The opt-outs that changes of nick have started or ended, and that are yet to be stored.
    unsaved: dict[Person, OptOut] = field(default_factory=dict)

    def is_too_old(self, message: Message) -> bool:
        return self.horizon is not None and message.time < self.horizon

    def apply_opt_outs(self, message: Message) -> Message:
        """Erase the message if its speaker has opted out. An opt-out follows a change of nick."""
        for person in _identities_of(message) if self.opted_out else ():
            if person in self.opted_out:
                until = self.opted_out[person]
                if until is None and not person.is_account and message.kind == "system":
                    self._follow(person, message)
                if until is None or message.time <= until:
                    return erased(message)
        return message

    def forbids_payload(self, origin: str, payload: bytes) -> bool:
        lasting = (person for person, until in self.opted_out.items() if until is None)
        return has_name(payload, (p.name for p in lasting if p.origin in (origin, EVERYWHERE)))

    def _follow(self, person: Person, line: Message) -> None:
        """Opt out a new nick until it is given up. One like ana_ stays opted out with ana."""
        first, nick = self.follows.get(person, person.name), new_nick(line)
        if nick and fold(nick) == person.name:  # Only its case has changed.
            return
        changes = {}
        if (nick or says_quit(line)) and not is_variant(person.name, of=first):
            changes[person] = OptOut(line.time + _COPIES_WITHIN, first)
        if nick and fold(nick) != first:
            renamed = Person(line.origin, fold(nick), False)
            if self.opted_out.get(renamed, line.time) is not None:  # It has no opt-out of its own.
                changes[renamed] = OptOut(None, first)
        for each, change in changes.items():
            self.opted_out[each], self.follows[each] = self.unsaved[each] = change


def erased(message: Message) -> Message:
    """Return what is kept of an erased message: an empty system line, which models skip."""
    return replace(message, speaker="", text="", kind="system", account=None)


def _identities_of(message: Message) -> list[Person]:
    return [
        Person(origin, fold(name), is_account)
        for name, is_account in ((message.speaker, False), (message.account, True))
        for origin in (message.origin, EVERYWHERE)
        if name
    ]


def has_name(payload: bytes, names: Iterable[str]) -> bool:
    """Look for any of the names as a JSON string, since a rejected payload has no known speaker."""
    if not (wanted := set(map(fold, names))):
        return False
    for string in _BETWEEN_QUOTES.findall(payload.decode(errors="replace")):
        with suppress(ValueError):
            if len(string) <= _MAX_ESCAPED_NAME:
                plain = json.loads(f'"{string}"', strict=False) if "\\" in string else string
                if fold(plain) in wanted:
                    return True
    return False
