"""Sums up a thread one message at a time, so that a long thread need not be read again."""

from datetime import datetime
from itertools import chain

from msgspec import Struct

from unbraid.core.message import Message, StoredMessage
from unbraid.questions import phrases
from unbraid.questions.speech import is_shown, looks_like_a_bot, same_person

#: A title comes from a thread's first few messages. People often say hello before they ask.
_OPENING = 6


class Summary(Struct):
    #: The numbers of the thread's first and last messages.
    number: int
    last_number: int
    #: The times of the earliest and the latest shown messages, or else that of the first message.
    first_time: datetime
    last_time: datetime
    #: The first shown message, or else the first message. It gives a title if nobody speaks.
    first: Message
    #: How many messages are shown, and how many of those are spoken by people.
    size: int = 0
    spoken: int = 0
    only_greetings: bool = True
    #: The keys are the people who have spoken, in order.
    participants: dict[str, None] = {}
    opening: list[Message] = []

    @classmethod
    def starting_at(cls, first: StoredMessage) -> "Summary":
        """Make an empty summary. The first message must still be added."""
        message = first.message
        return cls(first.number, first.number, message.time, message.time, message)

    def add(self, stored: StoredMessage) -> None:
        """Add the thread's next message, in order of arrival."""
        self.last_number, message = stored.number, stored.message
        if not is_shown(message):
            return
        if not self.size:
            self.first, self.first_time, self.last_time = message, message.time, message.time
        self.size += 1
        self.first_time = min(self.first_time, message.time)
        self.last_time = max(self.last_time, message.time)
        if not looks_like_a_bot(message.speaker):
            self.spoken += 1
            self.participants[message.speaker] = None
            self.only_greetings = self.only_greetings and phrases.is_greeting(message.text)
            if len(self.opening) < _OPENING:
                self.opening.append(message)

    @property
    def title(self) -> str:
        """Shorten the first message that says what the thread is about."""
        early = self.opening or [self.first]
        starters = (each for each in early[: _OPENING // 2] if same_person(each, early[0]))
        on_topic = (each for each in starters if phrases.states_topic(each.text))
        substantial = (each for each in early if not phrases.is_small_talk(each.text))
        best = next(chain(on_topic, substantial, early)) if early[1:] else early[0]
        return phrases.as_title(phrases.without_addressee(best.text, self.participants))
