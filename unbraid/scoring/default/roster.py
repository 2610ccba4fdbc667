"""Who has been in a channel lately, and which of them a message mentions."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from rapidfuzz import process
from rapidfuzz.distance import OSA

from unbraid.scoring.default.compiled import COMMON, FUZZY, HORIZON, INLINE, LEADING

#: The idf from which a word is taken for a name rather than for language.
_RARE = 0.62
_FUZZY_SPEAKERS = 40
_NEVER = -HORIZON - 1

_NICK = re.compile(r"[\w\[\]\\`^{}|-]+(?:\.\w+)*")
_RENAME = re.compile(r"is now known as (\S+)")
_PUNCTUATED = re.compile(r"\s*[:,;>\uff1a\uff0c\u3001\u060c]")
_AFTER_NICK = " \t:,;>.-\uff1a\uff0c\u3001\u060c"


@dataclass(slots=True)
class _Entry:
    person: int
    seen: int
    spoke: int = _NEVER
    renamed: bool = False


class Mentions(NamedTuple):
    #: The kind of each person's mention, best first.
    kinds: dict[int, int]
    #: The nicks as they were typed, in lower case.
    typed: list[str]
    #: The text without a leading nick.
    rest: str
    #: It starts as if with a nick, but of nobody we know.
    addresses_stranger: bool


def _key(nick: str) -> str:
    """A client that finds its nick taken adds _ or `, and nobody types those."""
    return nick.lower().strip("_`^-") or nick


class Roster:
    """Numbers people, follows their changes of nick, and forgets them after the horizon."""

    def __init__(self) -> None:
        self._entries: dict[str, _Entry] = {}  # least recently seen first
        self._now = 0

    def hear(self, nick: str, system_text: str | None) -> int:
        """Move on by one message, and return the number of its speaker."""
        self._now += 1
        entries = self._entries
        while entries and self._now - entries[oldest := next(iter(entries))].seen > HORIZON:
            del entries[oldest]

        key = _key(nick)
        entry = entries.pop(key, None)
        if entry is None or entry.renamed:  # a nick that was given up can be anybody's now
            entry = _Entry(self._now % 2**31, self._now)
        entries[key] = entry
        entry.seen = self._now
        if system_text is None:
            entry.spoke = self._now
        elif (rename := _RENAME.search(system_text)) and (new := _key(rename[1])) != key:
            entry.renamed = True  # others go on using the old nick for a while
            entries.pop(new, None)
            entries[new] = _Entry(entry.person, self._now, entry.spoke)
        return entry.person

    def mentions(self, text: str, speaker: int, idf: Callable[[str], float]) -> Mentions:
        lowered = text.lower()
        tokens = (self._with_full_names(lowered) if "@" in text else _NICK).findall(lowered)
        if not tokens:
            return Mentions({}, [], text, False)
        is_command = text.startswith("!")
        end = lowered.index(tokens[0]) + len(tokens[0])
        marked = text.startswith("@") or bool(_PUNCTUATED.match(lowered, end))

        found: list[tuple[int, int, int]] = []  # kind, place, person
        for place, token in enumerate(tokens):
            entry = self._entries.get(token.strip("_`^-") or token)
            if entry is None or entry.person == speaker:
                continue
            leads = place == (len(tokens) - 1 if is_command else 0)
            if (leads and marked) or idf(token) >= _RARE or f"@{token}" in lowered:
                found.append((LEADING if leads else INLINE, place, entry.person))
            elif self._now - entry.spoke <= HORIZON:
                found.append((COMMON, place, entry.person))
        if all(kind == COMMON for kind, _, _ in found):
            for place in dict.fromkeys((0, len(tokens) - 1)):
                if len(tokens[place]) >= 3 and idf(tokens[place]) >= _RARE:
                    found += [(FUZZY, place, like) for like in self._like(tokens[place], speaker)]

        kinds: dict[int, int] = {}
        for kind, _, person in sorted(found):
            kinds.setdefault(person, kind)
        places = [place for kind, place, _ in found if kind != COMMON]
        leading = 0 in places and not is_command
        return Mentions(
            kinds,
            [tokens[place] for place in places],
            text[end:].lstrip(_AFTER_NICK) if leading else text,
            marked and not leading and idf(tokens[0]) >= _RARE,
        )

    def _with_full_names(self, lowered: str) -> re.Pattern[str]:
        """On Slack a name can hold spaces, and "@Ana Lopez" is then one token."""
        names = [key for key in self._entries if " " in key and f"@{key}" in lowered]
        longest_first = sorted(names, key=len, reverse=True)
        return re.compile("|".join([*map(re.escape, longest_first), _NICK.pattern]))

    def _like(self, token: str, speaker: int) -> list[int]:
        """The latest speaker, if any, whose nick starts with `token` or is one edit from it."""
        nicks = list(islice(reversed(self._entries), _FUZZY_SPEAKERS))
        alike = [nick for nick in nicks if nick.startswith(token)]
        if not alike and len(token) >= 4:
            close = process.extract(token, nicks, scorer=OSA.distance, score_cutoff=1)
            alike = [nick for nick, _, _ in close]
        entries = (self._entries[nick] for nick in alike)
        return [
            entry.person
            for entry in entries
            if entry.person != speaker and self._now - entry.spoke <= HORIZON
        ][:1]
