"""The SQL for reading threads and questions. None of it reads a thread's messages."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from sqlalchemy import JSON, BigInteger, ColumnElement, Select, cast, func, literal, select

from unbraid.core.message import ChannelKey
from unbraid.storage.batches import in_channels
from unbraid.storage.database import AnyRow, Database
from unbraid.storage.queries import last_line_of
from unbraid.storage.rows import in_channel, in_pages
from unbraid.storage.tables import HAS_REPLY, activity, questions, threads

_t, _q = threads.c, questions.c
_any = questions.alias().c
#: The number of a thread's first question, which gives the thread its status.
_FIRST_QUESTION = (
    select(_any.number)
    .where(_any.origin == _t.origin, _any.channel == _t.channel, _any.thread == _t.thread)
    .order_by(_any.number)
    .limit(1)
    .correlate(threads)
    .scalar_subquery()
)
#: In a conversation, people exchange more than greetings, or one person asks and then says more.
_IS_CONVERSATION = (_t.is_exchange | _FIRST_QUESTION.is_not(None)) & HAS_REPLY

_STATE = _q.id, _q.asker, _q.status, _q.answer, _q.helper, _q.marked
_QUESTIONS = select(_q.number.label("question"), _q.thread, *_STATE)
_THREADS = (
    select(*(each for each in _t if each is not _t.checkpoint))
    .add_columns(_q.number.label("question"), *_STATE)
    .outerjoin_from(threads, questions, _q.number == _FIRST_QUESTION)
)


def named(database: Database, key: ChannelKey, names: Iterable[str]) -> list[AnyRow]:
    query = _THREADS.where(in_channel(key, threads))
    return [r for some in in_pages(names) for r in database.read(query.where(_t.thread.in_(some)))]


def latest(
    database: Database, key: ChannelKey, limit: int, before: int | None = None, after: int = 0
) -> Sequence[AnyRow]:
    """Return the conversations whose last numbers are between these, the latest first."""
    query = _conversations(key, after).order_by(_t.last_number.desc()).limit(limit)
    return database.read(query.where(_t.last_number < before) if before else query)


def by_activity(database: Database) -> list[ChannelKey]:
    """Return the channels in which somebody has spoken, the most recently active first."""
    query = select(_t.origin, _t.channel).group_by(_t.origin, _t.channel)
    rows = database.read(query.order_by(func.max(_t.last_number).desc()))
    return [ChannelKey(*row) for row in rows]


def largest(database: Database, key: ChannelKey, after: int, limit: int) -> Sequence[AnyRow]:
    query = _conversations(key, after).order_by(_t.size.desc(), _t.last_number.desc())
    return database.read(query.limit(limit))


def count_conversations(database: Database, key: ChannelKey, after: int) -> int:
    these = in_channel(key, threads), _IS_CONVERSATION, _t.last_number > after
    count: int = database.read(select(func.count()).select_from(threads).where(*these))[0][0]
    return count


def ongoing(database: Database, key: ChannelKey, number: int) -> Sequence[AnyRow]:
    """Return the conversations that had started by this number, and that went on after it."""
    query = _conversations(key, number).where(_t.number <= number)
    return database.read(query.order_by(_t.last_number.desc()))


def question_rows(database: Database, numbers: Iterable[int]) -> list[AnyRow]:
    pages = (database.read(_QUESTIONS.where(_q.number.in_(some))) for some in in_pages(numbers))
    return [row for page in pages for row in page]


def open_questions(
    database: Database, key: ChannelKey, since: float, after: int, limit: int, answered_too: bool
) -> Sequence[AnyRow]:
    """Return questions asked since a time, oldest first, with the asker's `last_line` number."""
    statuses = ["open", "answered", "solved"] if answered_too else ["open"]
    # With `+ 0`, the planner takes the index by time, and does not scan the whole channel.
    these = in_channel(key, questions), _q.asked >= since, _q.status.in_(statuses)
    first = select(_q.number).where(*these, _q.number + 0 > after).order_by(_q.number + 0)
    last_line = last_line_of(_q.asker, key).correlate(questions).scalar_subquery()
    query = _QUESTIONS.add_columns(last_line.label("last_line")).order_by(_q.number)
    return database.read(query.where(_q.number.in_(first.limit(limit).correlate(None))))


def has_open_before(database: Database, key: ChannelKey, time: float) -> bool:
    these = in_channel(key, questions), _q.asked < time, _q.status == "open"
    return bool(database.read(select(literal(1)).where(*these).limit(1)))


def outcomes(
    database: Database, key: ChannelKey, since: float, until: float, with_askers: bool
) -> list[list[Any]]:
    """Return columns of the questions, in order of time: the time, status, wait and helper.

    Each column comes as one JSON array, and seconds are whole, which is far quicker than rows.
    """
    as_array = func.json_group_array if database.file else func.json_agg
    # SQLite's cast drops the fraction, but PostgreSQL's would round it.
    asked, wait = (
        cast(c if database.file else func.trunc(c), BigInteger) for c in (_q.asked, _q.wait)
    )
    query = select(asked, _q.status, wait, _q.helper).order_by(_q.asked)
    query = query.add_columns(_q.asker, _q.marked) if with_askers else query
    rows = query.where(in_channel(key, questions), *_in(_q.asked, since, until)).subquery()
    (arrays,) = database.read(select(*(as_array(column, type_=JSON) for column in rows.c)))
    return [each or [] for each in arrays]


def hourly(database: Database, key: ChannelKey, since: float, until: float) -> Sequence[AnyRow]:
    """Return the hours that overlap a period, in order, with their numbers of messages."""
    hours = _in(activity.c.hour, int(since // 3600), -int(-until // 3600))
    query = select(activity.c.hour, activity.c.messages).order_by(activity.c.hour)
    return database.read(query.where(in_channel(key, activity), *hours))


def all_threads(database: Database, keys: Collection[ChannelKey]) -> Sequence[AnyRow]:
    """This and the next three read small channels whole: see batches.py."""
    return database.read(_THREADS.where(in_channels(database, keys, threads)))


def all_conversations(database: Database, keys: Collection[ChannelKey]) -> Sequence[AnyRow]:
    return database.read(_THREADS.where(in_channels(database, keys, threads), _IS_CONVERSATION))


def all_questions(database: Database, keys: Collection[ChannelKey]) -> list[AnyRow]:
    its_channel: Any = _q.origin, _q.channel
    last_line = last_line_of(_q.asker, its_channel).correlate(questions).scalar_subquery()
    query = _QUESTIONS.add_columns(*its_channel, _q.asked, _q.wait, last_line.label("last_line"))
    rows = database.read(query.where(in_channels(database, keys, questions)))
    return sorted(rows, key=lambda row: row.question)


def all_hours(database: Database, keys: Collection[ChannelKey]) -> list[AnyRow]:
    query = select(activity.c.hour, activity.c.messages, activity.c.origin, activity.c.channel)
    rows = database.read(query.where(in_channels(database, keys, activity)))
    return sorted(rows, key=lambda row: row.hour)


def _conversations(key: ChannelKey, after: int) -> Select[*tuple[Any, ...]]:
    return _THREADS.where(in_channel(key, threads), _IS_CONVERSATION, _t.last_number > after)


def _in(column: ColumnElement[Any], start: float, end: float) -> list[ColumnElement[bool]]:
    return [column >= start, column < end]
