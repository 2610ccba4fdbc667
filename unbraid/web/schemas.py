"""What the API takes and gives, as /openapi.json describes it."""

from datetime import datetime
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from unbraid.core.message import Kind

MAX_NUMBER = 2**53  # the most that JavaScript counts exactly

Cursor = Annotated[str, Field(description="Where /events takes over from this answer.")]
Next = Annotated[int | None, Field(description="`before` for the next page; null at the end.")]


class Place(BaseModel):
    origin: str
    channel: str


class Channel(Place):
    title: str


class Message(Place):
    number: int = Field(description="Its place in the order of arrival, which never changes.")
    id: str
    speaker: str
    text: str
    time: datetime
    kind: Kind
    reply_to: str | None = None
    in_thread: bool = False
    parent: str | None
    parent_number: int | None = Field(description="Null too if the parent is not stored.")
    thread: str
    thread_number: int | None
    confidence: float
    decided_by: str
    reason: str | None = None
    revision: int
    final: bool


class Thread(Place):
    number: int = Field(description="Its first message's.")
    thread: str
    title: str
    participants: list[str]
    size: int
    last_time: datetime


class Question(Thread):
    question: Message
    has_left: bool


class Hit(Thread):
    match: Message


class WholeThread(Thread):
    messages: list[Message]
    cursor: Cursor


class Channels(BaseModel):
    channels: list[Channel]


class Messages(BaseModel):
    messages: list[Message]
    cursor: Cursor


class Threads(BaseModel):
    threads: list[Thread]
    next: Next


class Hits(BaseModel):
    threads: list[Hit]
    next: Next


class Questions(BaseModel):
    questions: list[Question]


class Correction(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    parent: int | None = Field(ge=1, le=MAX_NUMBER, description="A number; null starts a thread.")


class Corrected(BaseModel):
    changed: int = Field(description="How many messages: it, and the descendants that moved.")


class Accepted(BaseModel):
    accepted: int


class Failure(BaseModel):
    detail: str
