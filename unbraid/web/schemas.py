"""The API's request and response bodies, as /openapi.json describes them."""

from datetime import datetime
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from unbraid.core.message import Kind
from unbraid.questions.model import Status

MAX_NUMBER = 2**53  # the largest integer up to which JavaScript is exact

Cursor = Annotated[str, Field(description="Give this to /events to get all later changes.")]
Next = Annotated[int | None, Field(description="`before` for the next page; null at the end.")]
NextMessages = Annotated[
    int | None,
    Field(description="`before` for the next page back, or `after` forwards; null at the end."),
]


class Place(BaseModel):
    origin: str
    channel: str


class Channel(Place):
    title: str


class Message(Place):
    number: int = Field(description="The message's place in order of arrival.")
    id: str
    speaker: str
    text: str
    time: datetime
    kind: Kind
    reply_to: str | None = None
    in_thread: bool = False
    parent: str | None
    parent_number: int | None = Field(description="Null if there is no stored parent.")
    thread: str
    thread_number: int | None
    confidence: float
    decided_by: str
    reason: str | None = None
    revision: int
    final: bool


class _AnyThread(Place):
    number: int = Field(description="The number of the thread's first message.")
    thread: str
    title: str
    participants: list[str]
    size: int
    first_time: datetime
    last_time: datetime
    finished: bool = Field(description="Whether it has been silent for `threads.finish_minutes`.")
    status: Status | None = Field(description="Null if there is no question.")
    answer: str | None = Field(description="The id of the message that answers.")
    marked: bool = Field(description="Whether a person set the status.")


class Thread(_AnyThread):
    question: str | None = Field(description="The id of the message that asks.")


class Question(_AnyThread):
    question: Message
    has_left: bool


class AnsweredThread(Thread):
    answer_message: Message | None


class Hit(AnsweredThread):
    match: Message


class SimilarThread(Hit):
    score: float = Field(description="Higher is better. It compares the results of one query.")
    is_close: bool = Field(description="Whether it very likely asks the same.")


class SimilarThreads(BaseModel):
    threads: list[SimilarThread]


class Outcome(BaseModel):
    number: int = Field(description="The number of the message that asks.")
    status: Status
    answer_number: int | None
    marked: bool


class WholeThread(AnsweredThread):
    question_message: Message | None
    messages: list[Message]
    questions: list[Outcome] = Field(description="Those among `messages`. There can be several.")
    next: NextMessages
    cursor: Cursor


class Channels(BaseModel):
    channels: list[Channel]
    read_only: bool = Field(description="Whether the server refuses every change.")


class Messages(BaseModel):
    messages: list[Message]
    next: NextMessages
    cursor: Cursor


class Changes(BaseModel):
    messages: list[Message] = Field(description="Those that were linked, corrected or marked.")
    reload: bool = Field(
        description="Whether to fetch again all that is shown, as after an erasure."
    )
    cursor: str = Field(description="Give this to the next request.")


class Threads(BaseModel):
    threads: list[AnsweredThread]
    next: Next


class Hits(BaseModel):
    threads: list[Hit]
    next: Next


class Questions(BaseModel):
    questions: list[Question]
    next: int | None = Field(description="`after` for the next page; null at the end.")
    since: datetime = Field(description="Questions from before this time are left out.")
    has_older: bool = Field(description="Whether any of those is open.")


class Helper(BaseModel):
    name: str
    answers: int


class PeriodStats(Place):
    start: datetime
    end: datetime
    messages: int
    questions: int
    open: int
    answered: int
    solved: int
    answered_share: float | None = Field(description="It includes the solved questions.")
    solved_share: float | None
    median_seconds_to_answer: float | None
    messages_by_hour: list[int] = Field(description="For each hour of the day, in UTC.")
    busy_hours: list[int]
    helpers: list[Helper]


class Stats(BaseModel):
    periods: list[PeriodStats]


class Mark(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    status: Status | None = Field("solved", description="Null says that it is not a question.")
    answer: int | None = Field(None, ge=1, le=MAX_NUMBER, description="The answer's number.")


class Correction(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    parent: int | None = Field(ge=1, le=MAX_NUMBER, description="Its number, or null for none.")
    if_parent: int | None = Field(
        None, ge=1, le=MAX_NUMBER, description="If given, 409 unless this is its parent now."
    )


class Corrected(BaseModel):
    changed: int = Field(description="Counts the message, and the descendants that moved with it.")


class Accepted(BaseModel):
    accepted: int


class Failure(BaseModel):
    detail: str
