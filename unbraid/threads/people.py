"""Learns from a whole database which names there are, whose they are, and which are also words.

A person is named about as often as they speak, but a word is written whether or not anyone has
taken it as a nick. So a name counts as a word if many people write it in lower case, without
addressing anyone, and far more often than its owner speaks or is addressed. That works in any
language, and for jargon. A short history has too little evidence, so the commonest English words
and the channels' names always count.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import datetime
from unicodedata import normalize

from unbraid.core.message import MAX_NAME, ChannelKey, Message
from unbraid.storage import exporting
from unbraid.storage.derived.filling import OnProgress
from unbraid.storage.store import Store
from unbraid.threads.names import Mention, NameFinder, fold_loosely, short_forms, stem

#: A word is written by this many people, and this many times as often as it serves as a name.
_MIN_WRITERS, _MIN_RATIO = 5, 3
_SAMPLE = 250_000
#: A nick that has been changed to or from more unrelated nicks than this has several owners.
_MAX_UNRELATED = 2
_COMMON = """
    a about after again all already also always am an and another answer any anybody anyone anything
    are as ask at away back bad be because been before best better big both bug but by bye can chat
    code come computer cool could day did do does doing done down each else error even ever everyone
    file find fine first fix for from get give go going good got great guest guys had has have he
    hello help her here hey hi him his hmm home how idea if in info install into is issue it its
    just know last let like linux little ll lol long look lot make man many may maybe me might more
    morning most much must my name need never new next nice nick night no nobody none not note
    nothing now of off oh ok okay old on one only open or other our out over people person please
    problem put question re read really right root run said same say see server set she should so
    some somebody someone something sorry start still stop sure system take tell test than thank
    thanks that the their them then there these they thing think this those time to today too try
    two up us use user ve very wait want was way we well went were what when where which while who
    why will with work works would wrong yeah yes yet you your
"""
#: In a system line, a name follows these words. Only one of the groups takes part in a match.
NAMED_IN_EVENT = re.compile(
    r"(?:^is now known as|^is now shown as) (.+)"
    r"|(?:now known as|changed nick to|has kicked|\bkicked(?: (?:off|from) \S+)? by|\bset by"
    r"|\] +by|\b(?:operator|voice|op)(?: status)? (?:to|from)|(?<!\w)[+-][ovh]+) ([^\s,()]+?)"
    r"(?=\]?(?:[\s,()]|$))"
)


class People:
    def __init__(self, store: Store, on_progress: OnProgress) -> None:
        #: Each name leads to another name of the same person, and at last to one that has no entry.
        self._same: dict[str, str] = {}
        database = store.database
        speakers = list(exporting.speakers(database))
        names = self._join_accounts(speakers)
        names |= self._join_renames((r.speaker, r.text) for r in exporting.system_lines(database))
        names |= self._join_short_forms(names)
        self.finder = NameFinder(names - {""})

        titles = [*(key.channel for key in store.channels()), *store.titles().values()]
        topics = {fold_loosely(title.lstrip("#")) for title in titles if title.startswith("#")}
        sample = exporting.sample(database, _SAMPLE, on_progress)
        #: The names that are also ordinary words.
        self.words = (
            names & {*_COMMON.split(), *topics}
            | {name for name in names if len(name) < 2 or not any(map(str.isalpha, name))}
            | self._used_as_words((row.speaker, row.text) for row in sample)
        )
        like_words = {name: found for name, _ in speakers if (found := _forms(name) & self.words)}
        self._present = {
            (word, ChannelKey(row.origin, row.channel), _hour(row.time)): row.speaker
            for row in exporting.said_by(database, like_words.keys())
            for word in like_words[row.speaker]
        }

    def person(self, name: str) -> str:
        """Return the one name that stands for all the folded names of a person."""
        while (other := self._same.get(name)) is not None:
            self._same[name] = self._same.get(other, other)  # This keeps the chains short.
            name = other
        return name

    def present_as(self, word: str, message: Message) -> str | None:
        """Return who goes by this word, if they spoke in the channel about the message's time."""
        hour = _hour(message.time)
        nearby = (self._present.get((word, message.key, hour + step)) for step in (0, -1, 1))
        return next(filter(None, nearby), None)

    def _join(self, name: str, other: str) -> None:
        if (one := self.person(name)) != (two := self.person(other)):
            self._same[one] = two

    def _join_accounts(self, speakers: list[tuple[str, str | None]]) -> set[str]:
        """A bridge speaks for many people under one account, which therefore joins no names."""
        names, by_account = {fold_loosely(speaker) for speaker, _ in speakers}, defaultdict(set)
        for speaker, account in speakers:
            if account and speaker:
                by_account[fold_loosely(account)].add(fold_loosely(speaker))
        for account, its in by_account.items():
            if len(set(map(stem, its))) <= _MAX_UNRELATED + 1:
                for name in its | ({account} - names):
                    self._join(name, min(its))
        return names | by_account.keys()

    def _join_renames(self, lines: Iterable[tuple[str, str]]) -> set[str]:
        names, renames, unrelated = set(), set(), defaultdict(set)
        for speaker, text in lines:
            for match in NAMED_IN_EVENT.finditer(text):
                names.add(name := fold_loosely((match[1] or match[2])[:MAX_NAME]))
                if match[1] and speaker:
                    renames.add((fold_loosely(speaker), name))
        for old, new in renames:
            if stem(old) != stem(new):
                unrelated[old].add(stem(new))
                unrelated[new].add(stem(old))
        for old, new in renames:
            is_shared = max(len(unrelated[old]), len(unrelated[new])) > _MAX_UNRELATED
            if stem(old) == stem(new) or not is_shared:
                self._join(new, old)
        return names

    def _join_short_forms(self, names: set[str]) -> set[str]:
        """A short form that several people share gets a pseudonym of its own."""
        owners = defaultdict(set)
        for name in names:
            for form in short_forms(name) - names:
                owners[form].add(self.person(name))
        for form, (owner, *others) in owners.items():
            if not others:
                self._join(form, owner)
        return set(owners)

    def _used_as_words(self, messages: Iterable[tuple[str, str]]) -> set[str]:
        spoken, as_name, as_word = Counter[str](), Counter[str](), Counter[str]()
        writers = defaultdict[str, set[str]](set)
        for speaker, text in messages:
            spoken[speaker] += 1
            for mention in self.finder.find(text):
                start, end, name = mention
                if is_addressed(mention, text, ":"):
                    as_name[name] += 1
                elif text[start:end] == name and not is_addressed(mention, text, ","):
                    as_word[name] += 1
                    if len(writers[name]) < _MIN_WRITERS:
                        writers[name].add(speaker)
        for speaker, count in spoken.items():
            as_name.update(dict.fromkeys(_forms(speaker), count))
        return {
            name
            for name, count in as_word.items()
            if len(writers[name]) >= _MIN_WRITERS and count > _MIN_RATIO * as_name[name]
        }


def is_addressed(mention: Mention, text: str, signs: str) -> bool:
    """Whether the name follows an @, or starts the text and is followed by one of the signs."""
    if mention.start:
        return text[mention.start - 1] == "@"
    after = normalize("NFKC", text[mention.end : mention.end + 3]).lstrip()
    return after.startswith(tuple(signs)) and not after.startswith(("://", "::", ":)", ":("))


def _forms(speaker: str) -> set[str]:
    return {fold_loosely(speaker), *short_forms(fold_loosely(speaker))}


def _hour(time: datetime) -> int:
    return int(time.timestamp() // 3600)
