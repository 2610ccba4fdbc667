"""Replaces people's names with pseudonyms, in messages and in threads."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from unbraid.core.message import Assignment, Message, StoredMessage
from unbraid.questions.summary import Summary
from unbraid.storage.derived.filling import OnProgress
from unbraid.storage.store import Store
from unbraid.threads.names import Mention, fold_loosely
from unbraid.threads.people import NAMED_IN_EVENT, People, is_addressed
from unbraid.threads.whole import WholeThread

#: Of the letters, these are only those of alphabets with spaces, so an address has a clear start.
_IN_ADDRESS = "[0-9A-Za-z\xc0-\u052f_+-]"
#: An e-mail address or a shell prompt, but not a package's version such as react@16.2.
_ADDRESS = re.compile(
    rf"(?<!{_IN_ADDRESS})(?<!{_IN_ADDRESS}\.)(?:{_IN_ADDRESS}++\.?)++@"
    rf"(?![0-9]++(?:\.[0-9]++){{0,2}}+(?!\.?{_IN_ADDRESS})){_IN_ADDRESS}+(?:\.{_IN_ADDRESS}+)*"
)
#: In a system line, an IRC mask such as ana!~ana@example.org can have almost any character.
_MASK = re.compile(r"(?<![^\s\[(<])[^\s\[(<@]++@[^\s\])>]+")
#: Before the event, some clients write the person's mask, account and real name.
_DETAILS = re.compile(r"^[\[(<].*?[\])>]\s+(?=(?:has )?(?:joined|left|quit|entered)\b)")
#: A mention of someone who never spoke. The exceptions are groups, packages and decorators.
_HANDLE = re.compile(
    r"(?<![\w/])@(?!(?:all|channel|everyone|here|room)\b)([^\W\d]\w*+(?:[.-]\w++)*+)(?![/(])"
)
_GREETING = re.compile(r"(?:\b(?:hi|hey|hello|thanks|thank you|thx|bye)|,) $", re.IGNORECASE)
_END_OF_PHRASE = re.compile(r" ?(?:[,.!?:;](?!\w)|$)")
_NEGATION = re.compile(r"['\u2019]t\b")
_HIDDEN = "[address]"


class Anonymiser:
    """Pseudonyms are numbered in order of first use, so they say nothing about the names."""

    def __init__(self, store: Store, on_progress: OnProgress = lambda *_: None) -> None:
        self._people = People(store, on_progress)
        self._pseudonyms: dict[str, str] = {}

    def assignment(self, link: Assignment) -> Assignment:
        message = link.message
        speaker, text = self._pseudonym(message.speaker), message.text
        if message.kind == "system":
            text = _DETAILS.sub("", text)
        text = self._text(text, message, is_event=message.kind == "system")
        reason = link.reason and self._text(link.reason, message, is_event=False)
        message = replace(message, speaker=speaker, text=text, account=None)
        return replace(link, message=message, reason=reason)

    def thread(self, whole: WholeThread) -> WholeThread:
        thread, elsewhere = whole.thread, whole.answer_elsewhere
        messages = list(map(self._stored, whole.messages))
        # The stored title may end in the middle of a name, so it is made again from the new text.
        summary = Summary.starting_at(whole.messages[0])
        for each in whole.messages:
            summary.add(each)
        by_id = {each.message.id: each.message for each in messages}
        summary.first = by_id[summary.first.id]
        summary.opening = [by_id[each.id] for each in summary.opening]
        summary.participants = dict.fromkeys(map(self._pseudonym, summary.participants))
        outcome = thread.outcome
        thread = thread._replace(
            title=summary.title,
            participants=list(dict.fromkeys(map(self._pseudonym, thread.participants))),
            outcome=outcome and outcome._replace(asker=self._pseudonym(outcome.asker)),
        )
        return WholeThread(thread, messages, elsewhere and self._stored(elsewhere))

    def _stored(self, stored: StoredMessage) -> StoredMessage:
        return stored._replace(link=self.assignment(stored.link))

    def _pseudonym(self, name: str) -> str:
        if not (person := self._people.person(fold_loosely(name))):
            return ""
        return self._pseudonyms.setdefault(person, f"person{len(self._pseudonyms) + 1}")

    def _text(self, text: str, message: Message, is_event: bool) -> str:
        """Where two finds overlap, the first gives the replacement, which covers both."""
        parts, done = [], 0
        found = self._finds(text, message, is_event)
        for start, end, name in sorted(found, key=lambda each: (each.start, -each.end)):
            if start >= done:
                parts += [text[done:start], self._pseudonym(name) if name else _HIDDEN]
            done = max(done, end)
        return "".join(parts) + text[done:]

    def _finds(self, text: str, message: Message, is_event: bool) -> Iterator[Mention]:
        """Yield all that must be replaced. An address is a mention with no name."""
        if is_event:
            for match in NAMED_IN_EVENT.finditer(text):
                yield Mention(*match.span(1 if match[1] else 2), match[1] or match[2])
        for mention in self._people.finder.find(text):
            if mention.name in self._people.words:
                yield from self._if_a_person(mention, text, message)
            elif not _NEGATION.match(text, mention.end):  # The "don" of "don't" is nobody.
                yield mention
        if "@" in text:
            for match in (_MASK if is_event else _ADDRESS).finditer(text):
                yield Mention(*match.span(), "")
            for match in _HANDLE.finditer(text):
                if match[1].isascii() or not any(self._people.finder.find(match[1])):
                    yield Mention(*match.span(1), match[1])

    def _if_a_person(self, mention: Mention, text: str, message: Message) -> Iterator[Mention]:
        """Yield a name that is also a word only where the text points to a person."""
        start, end, word = mention
        speaker = self._people.present_as(word, message)
        if is_addressed(mention, text, ":," if speaker else ":"):
            yield mention._replace(name=speaker or word)
        elif speaker and start:
            before, written = text[max(start - 12, 0) : start], text[start:end]
            is_greeted = _GREETING.search(before) and _END_OF_PHRASE.match(text, end)
            in_sentence = before[-1] == " " and before[-2:-1] not in ".!?:"
            is_capitalised = len(written) > 1 and written.istitle() and written in speaker
            if is_greeted or (is_capitalised and in_sentence):
                yield mention._replace(name=speaker)
