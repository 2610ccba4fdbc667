"""Stores what a person says of a question. It overrides the model until it is removed."""

from typing import NamedTuple

from sqlalchemy import Connection, delete, select

from unbraid.core.errors import InputError, NotFoundError
from unbraid.core.message import StoredMessage
from unbraid.questions.model import Status
from unbraid.questions.speech import is_shown, is_spoken
from unbraid.storage import bulk, derived
from unbraid.storage.changes import lock_counter
from unbraid.storage.database import Database
from unbraid.storage.derived.channel import END, Change, ChannelView
from unbraid.storage.privacy import lock_rules
from unbraid.storage.rows import by_numbers, in_channel
from unbraid.storage.tables import marks, questions


class Mark(NamedTuple):
    #: None means that the message is not a question.
    status: Status | None
    #: The number of the message that answers, or None to let the model choose.
    answer: int | None = None


def set_mark(database: Database, number: int, mark: Mark | None) -> int:
    """Mark the question that a message belongs to, or unmark it. Return the question's number."""
    with database.writing() as connection:
        lock_rules(connection)
        lock_counter(connection)
        question = _question_of(connection, _message(connection, number))
        if mark and mark.answer is not None:
            _check_answer(question, _message(connection, mark.answer), mark.status)
        connection.execute(delete(marks).where(marks.c.number == question.number))
        bulk.insert(connection, marks, marks.c.keys(), [(question.number, *mark)] if mark else [])
        derived.update(connection, [Change(question, question)], with_events=True)
    return question.number


def _message(connection: Connection, number: int) -> StoredMessage:
    if (found := by_numbers(connection, [number]).get(number)) is None:
        raise NotFoundError(f"no message {number}")
    return found


def _question_of(connection: Connection, stored: StoredMessage) -> StoredMessage:
    """Take the thread's last question up to this message, or else its first, or the message."""
    key, thread, q = stored.message.key, stored.link.thread, questions.c
    if connection.scalar(select(marks.c.number).where(marks.c.number == stored.number)):
        return stored
    its = select(q.number).where(in_channel(key, questions), q.thread == thread).limit(1)
    latest = its.where(q.number <= stored.number).order_by(q.number.desc())
    if number := connection.scalar(latest) or connection.scalar(its.order_by(q.number)):
        return _message(connection, number)
    if is_spoken(stored.message):
        return stored
    if first := ChannelView(connection, key, END).spoken_in_thread(thread, 0, 1):
        return first[0]
    raise InputError(f"nobody says anything in the thread of message {stored.number}")


def _check_answer(question: StoredMessage, answer: StoredMessage, status: Status | None) -> None:
    if status in (None, "open"):
        raise InputError("only a question that is answered or solved can have an answer")
    if answer.message.key != question.message.key or answer.number <= question.number:
        raise InputError(
            f"the answer must come after the question, {question.number}, in the same channel"
        )
    if not is_shown(answer.message):
        raise InputError(f"message {answer.number} is a system line, or has no text")
