"""The shapes of the tools' results, and the limits that keep each under 25,000 characters of JSON.

Chat goes only into fields of its own. A `note` is written by Unbraid, and never quotes chat.
"""

import re
from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Self, TypeVar

from pydantic import AfterValidator, BaseModel, Field
from pydantic_core import to_json

from unbraid.core.message import UNPRINTABLE, StoredMessage
from unbraid.questions.model import Status
from unbraid.threads import thread

#: The most characters of JSON in a result's lists.
MAX_LISTED = 20_000
#: The most characters of a text in a list of threads, in a thread, and in `read_message`.
EXCERPT, IN_THREAD, ALONE = 500, 2000, 10_000
MAX_PARTICIPANTS = 10
#: A model reads Unicode's tag characters as text, but the person who checks its work sees nothing.
_HIDDEN = re.compile(rf"(?![\n\t]){UNPRINTABLE.pattern}|[\U000e0000-\U000e007f]")

Chat = Annotated[str, AfterValidator(lambda text: _HIDDEN.sub(" ", text))]
_Item = TypeVar("_Item", bound=BaseModel)


class Message(BaseModel):
    number: int
    speaker: Chat
    time: datetime
    text: Chat
    characters_left: int = Field(description="How much more text `read_message` can give.")

    @classmethod
    def of(cls, stored: StoredMessage, length: int = EXCERPT, start: int = 0) -> Self:
        message = stored.message
        return cls(
            number=stored.number,
            speaker=message.speaker,
            time=message.time,
            text=message.text[start : start + length],
            characters_left=max(len(message.text) - start - length, 0),
        )


class Thread(BaseModel):
    origin: Chat
    channel: Chat
    number: int = Field(description="The number of its first message, for `read_thread`.")
    title: Chat
    participants: list[Chat] = Field(description=f"The first {MAX_PARTICIPANTS}.")
    participant_count: int
    size: int = Field(description="How many messages it has.")
    first_time: datetime
    last_time: datetime
    status: Status | None = Field(description="That of its question. Null if nobody asks one.")
    answer_message: Message | None

    @classmethod
    def of(cls, found: thread.Thread, answer: StoredMessage | None, **more: object) -> Self:
        return cls.model_validate(
            found.to_dict()
            | {
                "participants": found.participants[:MAX_PARTICIPANTS],
                "participant_count": len(found.participants),
                "answer_message": answer and Message.of(answer),
            }
            | more
        )


class Hit(Thread):
    match: Message


class Question(BaseModel):
    origin: Chat
    channel: Chat
    question: Message
    has_left: bool = Field(description="Whether the asker has left the channel.")

    @classmethod
    def of(cls, found: thread.OpenQuestion) -> Self:
        origin, channel = found.thread.key
        question = Message.of(found.stored)
        return cls(origin=origin, channel=channel, question=question, has_left=found.has_left)


class Channel(BaseModel):
    origin: Chat
    channel: Chat
    title: Chat
    last_time: datetime


class Result(BaseModel):
    note: str | None = Field(description="What was left out, and how to get it.")


class Page(Result):
    next: int | None = Field(description="Where the next page starts. Null at the end.")


class Channels(Page):
    total: int
    channels: list[Channel]


class Hits(Page):
    threads: list[Hit]


class SimilarThreads(Result):
    threads: list[Hit]


class WholeThread(Page):
    thread: Thread
    messages: list[Message]


class MessagePart(Page):
    message: Message


class Questions(Page):
    questions: list[Question]


class Digest(Page):
    threads: list[Thread]
    questions: list[Question]


def fitting(items: Iterable[_Item], room: int = MAX_LISTED) -> list[_Item]:
    """Return the first items that fit into `room` characters, and at least one if there is any."""
    kept: list[_Item] = []
    for item in items:
        if (room := room - size_of(item)) < 0 and kept:
            break
        kept.append(item)
    return kept


def size_of(item: BaseModel) -> int:
    return len(to_json(item).decode())


def note(shown: Iterable[Message | None], *sentences: str | None) -> str | None:
    """Join the `sentences` that are not None, and add one if a text that is `shown` is cut."""
    said = list(filter(None, sentences))
    if any(each and each.characters_left for each in shown):
        said.append("A text with `characters_left` is cut, and `read_message` gives the rest.")
    return " ".join(said) or None


def next_page(things: str, argument: str, value: int | None) -> str | None:
    return (
        None if value is None else f"There are more {things}: repeat this with {argument}={value}."
    )
