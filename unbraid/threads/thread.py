"""One thread, and what can be said of it."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import chain

from unbraid.core.message import ChannelKey, Message, StoredMessage, iso
from unbraid.threads import phrases

#: People often say hello, and get to the point a line or two later.
_OPENING = 3


@dataclass(frozen=True)
class Thread:
    #: In order of arrival.
    messages: list[StoredMessage]
    #: Nicks, case-folded.
    ignored: Collection[str] = ()

    @property
    def key(self) -> ChannelKey:
        return self.messages[0].message.key

    @property
    def number(self) -> int:
        return self.messages[0].number

    @cached_property
    def shown(self) -> list[StoredMessage]:
        """Without system lines, and what has been deleted or erased."""
        return [p for p in self.messages if p.message.text and p.message.kind != "system"]

    @cached_property
    def spoken(self) -> list[StoredMessage]:
        """Without bots too."""
        return [stored for stored in self.shown if not self._is_ignored(stored.message.speaker)]

    @property
    def participants(self) -> list[str]:
        return list(dict.fromkeys(stored.message.speaker for stored in self.spoken))

    @property
    def last_time(self) -> datetime:
        return max(stored.message.time for stored in self.shown or self.messages)

    @property
    def is_conversation(self) -> bool:
        """More than an exchange of hellos, or one person's remarks."""
        texts = [stored.message.text for stored in self.spoken]
        if len(self.participants) > 1:
            return not all(map(phrases.is_greeting, texts))
        return len(texts) > 1 and any(map(phrases.asks_for_help, texts[:_OPENING]))

    @cached_property
    def point(self) -> StoredMessage:
        """The message that best says what it is about."""
        messages = (self.spoken or self.shown or self.messages)[: 2 * _OPENING]
        opening = [p for p in messages[:_OPENING] if same_person(p.message, messages[0].message)]
        telling = (stored for stored in opening if phrases.is_telling(stored.message.text))
        substantial = (
            stored for stored in messages if not phrases.is_small_talk(stored.message.text)
        )
        return next(chain(telling, substantial, messages))

    @property
    def title(self) -> str:
        return phrases.as_title(phrases.unaddressed(self.point.message.text, self.participants))

    @cached_property
    def open_question(self) -> StoredMessage | None:
        """The request for help with which it starts, if nobody else has replied."""
        if not self.spoken or (first := self.spoken[0]) != self.messages[0] or first.link.parent:
            return None
        # An erased message has no speaker, but it was a reply all the same.
        others = [*self.spoken, *(stored for stored in self.messages if stored.message.is_erased)]
        if not all(same_person(first.message, stored.message) for stored in others):
            return None
        if phrases.says_solved(self.spoken[-1].message.text):
            return None
        asks = any(phrases.asks_for_help(stored.message.text) for stored in self.spoken[:_OPENING])
        return self.point if asks else None

    def to_dict(self) -> dict[str, object]:
        return self.key._asdict() | {
            "number": self.number,
            "thread": self.messages[0].link.thread,
            "title": self.title,
            "participants": self.participants,
            "size": len(self.shown),
            "last_time": iso(self.last_time),
        }

    def _is_ignored(self, nick: str) -> bool:
        return nick.casefold() in self.ignored or phrases.looks_like_a_bot(nick)


def group(messages: Iterable[StoredMessage], ignored: Collection[str] = ()) -> dict[str, Thread]:
    """One channel's messages, by their thread's id."""
    grouped = defaultdict(list)
    for stored in messages:
        grouped[stored.link.thread].append(stored)
    return {name: Thread(members, ignored) for name, members in grouped.items()}


def same_person(one: Message, other: Message) -> bool:
    if one.account and other.account:
        return one.account == other.account
    return one.speaker.casefold() == other.speaker.casefold()
