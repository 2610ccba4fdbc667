"""One thread, and what is derived from its messages: its title, participants and open question."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import chain

from unbraid.core.message import ChannelKey, Message, StoredMessage, iso
from unbraid.questions import phrases
from unbraid.questions.speech import looks_like_a_bot

#: How many messages count as a thread's opening. People often say hello before they ask.
_OPENING = 3


@dataclass(frozen=True)
class Thread:
    #: The messages are in order of arrival.
    messages: list[StoredMessage]
    #: The case-folded nicks that are treated as bots.
    ignored: Collection[str] = ()

    @property
    def key(self) -> ChannelKey:
        return self.messages[0].message.key

    @property
    def number(self) -> int:
        return self.messages[0].number

    @cached_property
    def shown(self) -> list[StoredMessage]:
        """The messages to show: all but system lines and those that were deleted or erased."""
        return [m for m in self.messages if m.message.text and m.message.kind != "system"]

    @cached_property
    def spoken(self) -> list[StoredMessage]:
        """The shown messages that come from people, and not from bots."""
        return [each for each in self.shown if not self._is_ignored(each.message.speaker)]

    @property
    def participants(self) -> list[str]:
        return list(dict.fromkeys(each.message.speaker for each in self.spoken))

    @property
    def last_time(self) -> datetime:
        return max(each.message.time for each in self.shown or self.messages)

    @property
    def is_conversation(self) -> bool:
        """Whether people exchanged more than greetings, or one person asked and then said more."""
        texts = [each.message.text for each in self.spoken]
        if len(self.participants) > 1:
            return not all(map(phrases.is_greeting, texts))
        return len(texts) > 1 and any(map(phrases.asks_for_help, texts[:_OPENING]))

    @cached_property
    def key_message(self) -> StoredMessage:
        """The message that best says what the thread is about."""
        early = (self.spoken or self.shown or self.messages)[: 2 * _OPENING]
        opening = [each for each in early[:_OPENING] if same_person(each.message, early[0].message)]
        on_topic = (each for each in opening if phrases.states_topic(each.message.text))
        substantial = (each for each in early if not phrases.is_small_talk(each.message.text))
        return next(chain(on_topic, substantial, early))

    @property
    def title(self) -> str:
        text = self.key_message.message.text
        return phrases.as_title(phrases.without_addressee(text, self.participants))

    @cached_property
    def open_question(self) -> StoredMessage | None:
        """The request for help that starts the thread, if nobody else has replied."""
        if not self.spoken or (first := self.spoken[0]) != self.messages[0] or first.link.parent:
            return None
        # An erased message is not shown, but it still counts as someone else's reply.
        others = [*self.spoken, *(each for each in self.messages if each.message.is_erased)]
        if not all(same_person(first.message, each.message) for each in others):
            return None
        if phrases.says_solved(self.spoken[-1].message.text):
            return None
        asks = any(phrases.asks_for_help(each.message.text) for each in self.spoken[:_OPENING])
        return self.key_message if asks else None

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
        return nick.casefold() in self.ignored or looks_like_a_bot(nick)


def group(messages: Iterable[StoredMessage], ignored: Collection[str] = ()) -> dict[str, Thread]:
    """Group one channel's messages into threads, by thread id."""
    grouped = defaultdict(list)
    for each in messages:
        grouped[each.link.thread].append(each)
    return {name: Thread(members, ignored) for name, members in grouped.items()}


def same_person(one: Message, other: Message) -> bool:
    if one.account and other.account:
        return one.account == other.account
    return one.speaker.casefold() == other.speaker.casefold()
