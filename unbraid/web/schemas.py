"""The API's request and response bodies, as /openapi.json describes them."""

from datetime import datetime
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from unbraid.core.message import Kind

MAX_NUMBER = 2**53  # the largest integer up to which JavaScript is exact

Cursor = Annotated[str, Field(description="Give this to /events to get all later changes.")]
Next = Annotated[int | None, Field(description="`before` for the next page; null at the end.")]


class Place(BaseModel):
    origin: str
    channel: str


class Channel(Place):
    title: str


class Message(Place):
    number: int = Field(description="The message's place in order of arrival. It never changes.")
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


class Thread(Place):
    number: int = Field(description="The number of the thread's first message.")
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

    parent: int | None = Field(ge=1, le=MAX_NUMBER, description="Its number, or null for none.")


class Corrected(BaseModel):
    changed: int = Field(description="Counts the message, and the descendants that moved with it.")


class Accepted(BaseModel):
    accepted: int


class Failure(BaseModel):
    detail: str
