"""The SQL for reading messages. Each query walks an index, and stops when it has enough."""

from bisect import bisect
from collections.abc import Collection, Iterable, Iterator
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import ColumnElement, Select, func, select

from unbraid.core.delivery import Gap
from unbraid.core.message import ChannelKey, Message, StoredMessage
from unbraid.questions.speech import same_person
from unbraid.storage import rows as message_rows
from unbraid.storage.database import Database
from unbraid.storage.rows import (
    ASSIGNMENTS,
    LINKED,
    MESSAGES,
    SHOWN,
    in_channel,
    in_pages,
    to_message,
    to_stored,
)
from unbraid.storage.tables import gaps, messages

_c = messages.c


def by_numbers(database: Database, numbers: Iterable[int]) -> dict[int, StoredMessage]:
    with database.reading() as connection:
        return message_rows.by_numbers(connection, numbers)


def by_number(database: Database, number: int) -> StoredMessage | None:
    """The message may have been renumbered, and then it comes with its new number."""
    with database.reading() as connection:
        number = message_rows.current_number(connection, number)
        return message_rows.by_numbers(connection, [number]).get(number)


def with_ids(database: Database, key: ChannelKey, ids: Collection[str]) -> dict[str, Message]:
    pages = (
        database.read(MESSAGES.where(in_channel(key), _c.id.in_(some))) for some in in_pages(ids)
    )
    return {row.id: to_message(row) for page in pages for row in page}


def with_texts(database: Database, texts: Collection[str]) -> Iterator[Message]:
    """This is the one query that reads every message."""
    query = MESSAGES.where(_c.text.in_(texts)).execution_options(yield_per=1000)
    with database.reading() as connection:
        yield from map(to_message, connection.execute(query) if texts else ())


def arrived(database: Database, key: ChannelKey, after: int, limit: int) -> list[StoredMessage]:
    """Return the first messages after a number, whether or not they have a link yet."""
    query = ASSIGNMENTS.where(in_channel(key), _c.seq > after).order_by(_c.seq).limit(limit)
    return list(map(to_stored, database.read(query)))


def numbers_of(database: Database, key: ChannelKey, ids: Collection[str]) -> dict[str, int]:
    query = select(_c.id, _c.seq).where(in_channel(key))
    pages = (database.read(query.where(_c.id.in_(some))) for some in in_pages(ids))
    return {row.id: row.seq for page in pages for row in page}


def page(
    database: Database, key: ChannelKey, limit: int, before: int | None, after: int | None
) -> list[StoredMessage]:
    """Return the first messages `after` a number, or else the last ones; oldest first."""
    query = LINKED.where(in_channel(key), _c.seq > (after or 0)).limit(limit)
    query = query.where(_c.seq < before) if before else query
    rows = database.read(query.order_by(_c.seq.desc() if after is None else _c.seq))
    return sorted(map(to_stored, rows), key=lambda stored: stored.number)


def last_before(database: Database, key: ChannelKey, time: datetime) -> int:
    """Find the last number before the channel's clock reached `time`, by bisection."""
    first = select(_c.clock).where(in_channel(key), _c.stage != "received")
    first = first.order_by(_c.seq).limit(1)
    seconds = (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()

    def is_reached(number: int) -> bool:
        return all(row.clock >= seconds for row in database.read(first.where(_c.seq > number)))

    return bisect(range(database.read(select(func.max(_c.seq)))[0][0] or 0), False, key=is_reached)


def last_clock(database: Database, key: ChannelKey) -> float:
    rows = database.read(LINKED.where(in_channel(key)).order_by(_c.seq.desc()).limit(1))
    return rows[0].clock if rows else 0.0


def in_thread(
    database: Database, key: ChannelKey, thread: str, after: int, limit: int, shown: bool = False
) -> list[StoredMessage]:
    query = LINKED.where(in_channel(key), _c.thread == thread, _c.seq > after)
    query = query.where(SHOWN) if shown else query
    return list(map(to_stored, database.read(query.order_by(_c.seq).limit(limit))))


def last_in_thread(
    database: Database, key: ChannelKey, thread: str, after: int, before: int, limit: int
) -> list[StoredMessage]:
    query = LINKED.where(in_channel(key), _c.thread == thread, _c.seq > after, _c.seq < before)
    return list(map(to_stored, database.read(query.order_by(_c.seq.desc()).limit(limit))))[::-1]


def count(database: Database, key: ChannelKey) -> int:
    total: int = database.read(select(func.count()).where(in_channel(key)))[0][0]
    return total


def count_in_thread(database: Database, key: ChannelKey, thread: str, after: int) -> int:
    these = in_channel(key), _c.thread == thread, _c.seq > after, SHOWN, _c.stage != "received"
    total: int = database.read(select(func.count()).where(*these))[0][0]
    return total


def latest_by(database: Database, person: Message, limit: int) -> list[StoredMessage]:
    """Return the last things that a person said in a channel, the latest first."""
    theirs = [func.lower(_c.speaker) == func.lower(person.speaker)]
    theirs += [_c.account == person.account] if person.account else []
    query = LINKED.where(in_channel(person.key), SHOWN).order_by(_c.seq.desc()).limit(limit)
    found = {row.seq: to_stored(row) for each in theirs for row in database.read(query.where(each))}
    newest_first = (found[number] for number in sorted(found, reverse=True))
    return [each for each in newest_first if same_person(each.message, person)][:limit]


def last_line_of(nick: ColumnElement[str] | str, key: ChannelKey, after: int = 0) -> Select[Any]:
    """Select the number of a nick's last message or system line."""
    theirs = messages.alias()
    same = func.lower(theirs.c.speaker) == func.lower(nick)
    query = select(theirs.c.seq).where(in_channel(key, theirs), same, theirs.c.seq > after)
    return query.order_by(theirs.c.seq.desc()).limit(1)


def gaps_since(database: Database, key: ChannelKey, time: datetime) -> list[Gap]:
    query = select(gaps).where(in_channel(key, gaps), gaps.c.ended > time).order_by(gaps.c.started)
    return [Gap(key, row.started, row.ended, row.reason) for row in database.read(query)]
