"""Stores what a person says of a question. It overrides the model until it is removed."""

from bisect import bisect
from typing import NamedTuple

from sqlalchemy import Connection, delete, select

from unbraid.core.errors import InputError, NotFoundError
from unbraid.core.message import StoredMessage
from unbraid.questions.model import Status
from unbraid.questions.speech import is_shown, is_spoken
from unbraid.storage import bulk, derived
from unbraid.storage.changes import next_change, touch
from unbraid.storage.database import Database
from unbraid.storage.derived import backlog
from unbraid.storage.derived.channel import Change
from unbraid.storage.privacy import lock_rules
from unbraid.storage.rows import by_numbers, current_number, in_channel
from unbraid.storage.tables import marks, messages, questions


class Mark(NamedTuple):
    #: None means that the message is not a question.
    status: Status | None
    #: The number of the message that answers, or None to leave the answer as it is.
    answer: int | None = None


def set_mark(database: Database, number: int, mark: Mark | None) -> int:
    """Mark the question that a message belongs to, or unmark it. Return the question's number."""
    with database.reading() as connection:
        key = _message(connection, number).message.key
    backlog.shorten(database, key)
    with database.writing() as connection:
        lock_rules(connection)
        change = next_change(connection)
        stored = _message(connection, number)
        backlog.finish(connection, stored.message.key)
        question = _question_of(connection, stored, mark)
        if mark and mark.answer is not None:
            _check_answer(question, answer := _message(connection, mark.answer), mark.status)
            mark = mark._replace(answer=answer.number)
        elif mark and mark.status in ("answered", "solved"):
            earlier = select(marks.c.answer).where(marks.c.number == question.number)
            mark = mark._replace(answer=connection.scalar(earlier))
        connection.execute(delete(marks).where(marks.c.number == question.number))
        bulk.insert(connection, marks, marks.c.keys(), [(question.number, *mark)] if mark else [])
        touch(connection, question.number, change)
        derived.update(connection, [Change(question, question)], with_events=True)
    return question.number


def _message(connection: Connection, number: int) -> StoredMessage:
    number = current_number(connection, number)
    if (found := by_numbers(connection, [number]).get(number)) is None:
        raise NotFoundError(f"no message {number}")
    return found


def _question_of(connection: Connection, stored: StoredMessage, mark: Mark | None) -> StoredMessage:
    """Return the message to mark, which is this one if it is a question.

    A thread's first message stands for the thread. A later one stands for the question before it,
    unless it is to be open, which makes it a question of its own.
    """
    key, thread, number = stored.message.key, stored.link.thread, stored.number
    in_thread = select(messages.c.seq).where(in_channel(key), messages.c.thread == thread)
    marked = connection.scalars(select(marks.c.number).where(marks.c.number.in_(in_thread))).all()
    asking = select(questions.c.number).where(in_channel(key, questions)).filter_by(thread=thread)
    candidates = sorted(connection.scalars(asking) if mark else marked)
    is_own = mark and mark.status in (None, "open") and stored.message.id != thread
    if number not in marked and candidates and not is_own:
        return _message(connection, candidates[max(bisect(candidates, number) - 1, 0)])
    if not is_spoken(stored.message):
        raise InputError(f"message {number} is a system line or a bot's, or has no text")
    return stored


def _check_answer(question: StoredMessage, answer: StoredMessage, status: Status | None) -> None:
    if status in (None, "open"):
        raise InputError("only a question that is answered or solved can have an answer")
    if answer.message.key != question.message.key or answer.number <= question.number:
        raise InputError(
            f"the answer must come after the question, {question.number}, in the same channel"
        )
    if not is_shown(answer.message):
        raise InputError(f"message {answer.number} is a system line, or has no text")
