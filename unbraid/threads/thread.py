"""A thread and a question, as queries return them."""

from datetime import datetime
from typing import NamedTuple

from unbraid.core.message import ChannelKey, StoredMessage, iso
from unbraid.questions import phrases
from unbraid.questions.model import Status


class Outcome(NamedTuple):
    """What has become of a question."""

    #: The number and the id of the message that asks.
    number: int
    id: str
    asker: str
    status: Status
    #: The id of the message that answers.
    answer: str | None
    #: Whether a person set the status, and not the model.
    marked: bool


class Thread(NamedTuple):
    key: ChannelKey
    #: Its id, which is its first message's id.
    id: str
    #: The numbers of its first and last messages.
    number: int
    last_number: int
    title: str
    participants: list[str]
    size: int
    first_time: datetime
    last_time: datetime
    finished: bool = True
    #: Whether people exchange more than greetings, or one person asks and then says more.
    is_conversation: bool = False
    #: That of its first question, if it has one.
    outcome: Outcome | None = None

    def to_dict(self) -> dict[str, object]:
        outcome = self.outcome
        return self.key._asdict() | {
            "number": self.number,
            "thread": self.id,
            "title": self.title,
            "participants": self.participants,
            "size": self.size,
            "first_time": iso(self.first_time),
            "last_time": iso(self.last_time),
            "finished": self.finished,
            "question": outcome and outcome.id,
            "status": outcome and outcome.status,
            "answer": outcome and outcome.answer,
            "marked": bool(outcome and outcome.marked),
        }

    def about(self, question: StoredMessage, outcome: Outcome | None) -> "Thread":
        """Describe the thread by one of its questions, which may be buried in other talk."""
        text = phrases.without_addressee(question.message.text, self.participants)
        return self._replace(title=phrases.as_title(text), outcome=outcome)


class OpenQuestion(NamedTuple):
    thread: Thread
    stored: StoredMessage
    has_left: bool

    def to_dict(self) -> dict[str, object]:
        """Here `question` is the whole message, where a thread has only its id."""
        fields = {"question": self.stored.to_dict(), "has_left": self.has_left}
        return self.thread.to_dict() | fields


class Hit(NamedTuple):
    thread: Thread
    #: The thread's latest message that has all the words.
    stored: StoredMessage

    def to_dict(self) -> dict[str, object]:
        return self.thread.to_dict() | {"match": self.stored.to_dict()}
