"""Tracks who has been in a channel lately, and finds which of them a message mentions."""

import re
from itertools import islice, repeat

from msgspec import Struct, msgpack
from rapidfuzz import process
from rapidfuzz.distance import OSA

from unbraid.core.buffer import Array
from unbraid.scoring.default.cues import BIT
from unbraid.scoring.default.scales import (
    COMMON,
    FUZZY,
    INLINE,
    LEADING,
    MAX_DISTANCE,
    MAX_MENTIONS,
    NOBODY,
)
from unbraid.scoring.default.words import IDF_SIZE, RAREST, id_of

NO_PEOPLE, NO_KINDS = (NOBODY,) * MAX_MENTIONS, (0,) * MAX_MENTIONS
_NO_OTHERS, _ONLY_LEADING = NO_PEOPLE[1:], (LEADING, *NO_KINDS[1:])
#: A parsed message: its speaker, the people mentioned (best first), each one's kind of mention, the
#: text without their nicks, and the cues for a bot speaker and an unknown addressee.
ParsedMessage = tuple[int, tuple[int, ...], tuple[int, ...], str, int]

#: A word with at least this idf can be a name. A commoner one is taken for ordinary language.
_RARE = 0.62 * RAREST
_FUZZY_SPEAKERS = 40
_NEVER = -MAX_DISTANCE - 1
_STRANGER = BIT["addresses_stranger"]

#: An IRC client adds one of these to a nick that is taken, and people do not type them.
_PADDING = "_`^-"
_PADDINGS = repeat(_PADDING)
_NICK = re.compile(r"[a-z\w\[\]\\`^{}|-]++(?:\.\w+)*+")  # a-z is tested more quickly than \w
_RENAME = re.compile(r"is now known as (\S+)")
_BOT = re.compile(r"bot(?:u|tu)?[\d_]*$")
_PUNCTUATION = tuple(":,;>\uff1a\uff0c\u3001\u060c")
_AFTER_NICK = " \t.-" + "".join(_PUNCTUATION)


class _Entry(Struct, array_like=True, gc=False):
    person: int
    seen: int
    cues: int
    spoke: int = _NEVER
    renamed: bool = False


_unpack_entries = msgpack.Decoder(dict[str, _Entry]).decode


def _key(nick: str) -> str:
    return nick.lower().strip(_PADDING) or nick or "*"  # "" would match any token of padding


class Roster:
    """Numbers people, follows their nick changes, and forgets them after MAX_DISTANCE messages."""

    def __init__(self, idf: Array) -> None:
        self._entries: dict[str, _Entry] = {}  # least recently seen first
        self._idf = idf.data
        self._now = self._expiry = 0
        self._packed = b""

    def pack(self) -> None:
        self._packed, self._entries = msgpack.encode(self._entries), {}

    def unpack(self) -> None:
        self._packed, self._entries = b"", _unpack_entries(self._packed)

    def read_system(self, nick: str, text: str) -> int:
        """Read a system line, and return the number of the person whom it is about."""
        entry = self._record_speaker(nick)
        if (rename := _RENAME.search(text)) and (new := _key(rename[1])) != _key(nick):
            entry.renamed = True  # others go on using the old nick for a while
            self._entries.pop(new, None)
            self._entries[new] = self._entry(entry.person, new, entry.spoke)
        return entry.person

    def read_spoken(self, nick: str, text: str) -> ParsedMessage:
        speaker, lowered = self._record_speaker(nick), text.lower()
        speaker.spoke = self._now
        tokens = (self._with_full_names(lowered) if "@" in text else _NICK).findall(lowered)
        if not tokens:
            return speaker.person, NO_PEOPLE, NO_KINDS, text, speaker.cues
        end = lowered.index(tokens[0]) + len(tokens[0])
        directed = text[0] == "@" or lowered[end : end + 2].lstrip().startswith(_PUNCTUATION)
        found = self._find(tokens, lowered, directed, speaker.person)

        if not found:
            cues = speaker.cues | _STRANGER * (directed and self._is_rare(tokens[0]))
            return speaker.person, NO_PEOPLE, NO_KINDS, text, cues

        kind, place, person = found[0]
        if len(found) == 1 and kind == LEADING and lowered[0] != "!":  # a shortcut for "ana: hello"
            people, ranks = (person, *_NO_OTHERS), _ONLY_LEADING
            return speaker.person, people, ranks, text[end:].lstrip(_AFTER_NICK), speaker.cues

        kinds: dict[int, int] = {}
        for kind, place, person in found:
            kinds.setdefault(person, kind)
            if kind != COMMON and place == 0 and lowered[0] != "!":
                text, directed = text[end:].lstrip(_AFTER_NICK), False
        cues = speaker.cues | _STRANGER * (directed and self._is_rare(tokens[0]))
        for kind, place, _ in found:
            if kind != COMMON and place:
                text = text.replace(self._as_typed(tokens[place], text), "")
        people, ranks = (*kinds, *NO_PEOPLE), (*kinds.values(), *NO_KINDS)
        return speaker.person, people[:MAX_MENTIONS], ranks[:MAX_MENTIONS], text, cues

    def _record_speaker(self, nick: str) -> _Entry:
        self._now = now = self._now + 1
        entries = self._entries
        while now > self._expiry and entries:
            oldest = next(iter(entries))
            self._expiry = entries[oldest].seen + MAX_DISTANCE
            if now > self._expiry:
                del entries[oldest]

        entry = entries.pop(key := _key(nick), None)
        if entry is None or entry.renamed:  # a nick that was given up can be anybody's now
            entry = self._entry(now % 2**31, key)
        entries[key] = entry
        entry.seen = now
        return entry

    def _entry(self, person: int, key: str, spoke: int = _NEVER) -> _Entry:
        return _Entry(person, self._now, BIT["bot"] if _BOT.search(key) else 0, spoke)

    def _find(
        self, tokens: list[str], lowered: str, directed: bool, speaker: int
    ) -> list[tuple[int, int, int]]:
        """Return each mention's kind, its index among the tokens and its person, best first."""
        found, entries, is_sure = [], self._entries, False
        lead = len(tokens) - 1 if lowered[0] == "!" else 0
        for place, entry in enumerate(map(entries.get, map(str.strip, tokens, _PADDINGS))):
            if entry is None or entry.person == speaker:
                continue
            token = tokens[place]
            if (place == lead and directed) or self._is_rare(token) or f"@{token}" in lowered:
                found.append((LEADING if place == lead else INLINE, place, entry.person))
                is_sure = True
            elif self._now - entry.spoke <= MAX_DISTANCE:
                found.append((COMMON, place, entry.person))
        if not is_sure:
            places = {0, len(tokens) - 1}
            if "@" in lowered:
                places.update(at for at, token in enumerate(tokens[:20]) if f"@{token}" in lowered)
            for place in places:
                token = tokens[place]
                if len(token) >= 3 and self._is_rare(token):
                    like = self._fuzzy_match(token, speaker, f"@{token}" in lowered)
                    found += [] if like is None else [(FUZZY, place, like)]
        found.sort()
        return found

    def _is_rare(self, token: str) -> bool:
        return self._idf[id_of(token) % IDF_SIZE] >= _RARE

    @staticmethod
    def _as_typed(token: str, text: str) -> str:
        start = text.lower().find(token)
        return text[start : start + len(token)] if start >= 0 else ""

    def _with_full_names(self, lowered: str) -> re.Pattern[str]:
        """On Slack a name can hold spaces, and "@Ana Lopez" is then one token."""
        names = [key for key in self._entries if " " in key and f"@{key}" in lowered]
        longest_first = sorted(names, key=len, reverse=True)
        return re.compile("|".join([*map(re.escape, longest_first), _NICK.pattern]))

    def _fuzzy_match(self, token: str, speaker: int, tagged: bool) -> int | None:
        """Return the latest speaker whose nick starts with `token`, or is one edit away."""
        nicks = list(islice(reversed(self._entries), _FUZZY_SPEAKERS))
        may_start = token in " ".join(nicks)  # a quick test, which is seldom true
        alike = [nick for nick in nicks if nick.startswith(token)] if may_start else []
        if not alike and tagged:  # Without spaces, an @nick can run on into the next word.
            alike = [nick for nick in nicks if len(nick) >= 2 and token.startswith(nick)]
        if not alike and len(token) >= 4:
            close = process.extractOne(token, nicks, scorer=OSA.distance, score_cutoff=1)
            alike = [close[0]] if close else []
        for nick in alike:
            entry = self._entries[nick]
            if entry.person != speaker and self._now - entry.spoke <= MAX_DISTANCE:
                return entry.person
        return None
