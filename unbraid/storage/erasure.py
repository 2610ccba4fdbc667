"""Erases a person's messages and deletes old ones, so that neither can be stored again.

It also deletes whole channels.
"""

from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, delete, false, func, select, true, tuple_, update

from unbraid.core.delivery import LAST_STAMP
from unbraid.core.message import ChannelKey, fold
from unbraid.core.presence import is_variant
from unbraid.core.privacy import EVERYWHERE, Person, has_name
from unbraid.storage import batches, derived, purging, similar
from unbraid.storage.changes import mark_amended, next_revision
from unbraid.storage.database import Database
from unbraid.storage.derived.filling import OnProgress
from unbraid.storage.nicks import Visit, other_visits
from unbraid.storage.privacy import lock_rules, opt_out
from unbraid.storage.rows import in_channel, in_pages
from unbraid.storage.tables import events, gaps, marks, messages, optouts, outbox, privacy, rejects

_c = messages.c
#: How many messages one commit deletes, and how many of the latest `opt_out_nick` looks through.
_BATCH, _LATELY = 1000, 5000


class Erased(NamedTuple):
    messages: int
    #: The speaker names that the erased messages had.
    speakers: set[str]


def opt_out_nick(database: Database, origin: str, nick: str, time: datetime) -> None:
    """Opt out a nick, and any that its user has changed to since they asked at `time`."""
    with database.writing() as connection:
        lock_rules(connection, exclusive=True)
        opt_out(connection, Person(origin, name := fold(nick), False))
        lately = select(func.max(_c.seq) - _LATELY).scalar_subquery()
        since = (_c.origin == origin) & (_c.seq > lately) & (_c.time >= time)
        _follow(connection, name, list(other_visits(connection, name, since)))


def forget(database: Database, name: str, origin: str, only_account: bool = False) -> Erased:
    """Erase the messages of a speaker or an account, and opt that person out. The links stay."""
    account = Person(origin, fold(name), True)
    lasting = select(optouts).filter_by(**account._asdict(), until=None)
    if only_account and database.read(lasting):  # This keeps repeated requests cheap.
        return Erased(0, set())
    with database.writing() as connection:
        lock_rules(connection, exclusive=True)
        change = next_revision(connection)
        here = true() if origin == EVERYWHERE else _c.origin == origin
        theirs = here & _said_by(connection, account.name, here, only_account)
        visits = [] if only_account else list(other_visits(connection, account.name, here))
        numbers = set(connection.scalars(select(_c.seq).where(theirs)))
        numbers.update(line.number for visit in visits for line in visit.lines)
        speakers, keys = _erase(connection, numbers, change)
        # An LLM's reason for any link in these channels may quote the erased messages.
        quoting = _c.reason.is_not(None) & tuple_(_c.origin, _c.channel).in_(keys)
        connection.execute(update(messages).where(quoting).values(reason=None, change=change))
        mark_amended(connection, keys, change)
        dropped = _drop_rejects(connection, origin, {name, *speakers})

        for speaker in speakers:  # A log of the same chat has another origin, and no accounts.
            opt_out(connection, Person(EVERYWHERE, fold(speaker), False), datetime.now(UTC))
        opt_out(connection, account)
        if not only_account:
            opt_out(connection, account._replace(is_account=False))
        _follow(connection, account.name, visits)
    if numbers or dropped or not only_account:  # Repeating the command finishes a cut-off purge.
        _purge_files(database)
    return Erased(len(numbers), speakers)


def delete_before(database: Database, horizon: datetime) -> int:
    """Delete the rows from before the horizon, in batches so that a daemon can write in between."""
    with database.writing() as connection:
        rules = lock_rules(connection, exclusive=True)
        connection.execute(update(privacy).values(horizon=max(horizon, rules.horizon or horizon)))
        connection.execute(delete(gaps).where(gaps.c.ended < horizon))
        dropped = connection.execute(delete(rejects).where(rejects.c.time < horizon)).rowcount
    count = sum(_delete(database, _c.time < horizon))
    if count or dropped:
        _purge_files(database)
    return count


def drop(database: Database, keys: Collection[ChannelKey], on_progress: OnProgress) -> int:
    """Delete whole channels. The opt-outs stay, in case the chat is imported again."""
    total, count = batches.count(database, keys), 0
    for key in keys:
        for deleted in _delete(database, in_channel(key), amended=[key]):
            on_progress(count := count + deleted, total)
        with database.writing() as connection:
            connection.execute(delete(gaps).where(in_channel(key, gaps)))
    _purge_files(database)
    return count


def _delete(
    database: Database, which: ColumnElement[bool], amended: Collection[ChannelKey] = ()
) -> Iterator[int]:
    """Delete messages, oldest first, and yield how many each commit has deleted."""
    oldest, after = select(_c.seq).where(which).order_by(_c.seq).limit(_BATCH), 0
    while numbers := [row.seq for row in database.read(oldest.where(_c.seq > after))]:
        with database.writing() as connection:
            mark_amended(connection, amended, next_revision(connection))
            for column in (outbox.c.message, events.c.number, marks.c.number):
                connection.execute(delete(column.table).where(column.in_(numbers)))
            with derived.updating(connection, numbers, with_events=False):
                count = connection.execute(delete(messages).where(_c.seq.in_(numbers))).rowcount
        yield count
        database.let_others_write(every=0.25)
        after = numbers[-1]


def _said_by(
    connection: Connection, name: str, here: ColumnElement[bool], only_account: bool
) -> ColumnElement[bool]:
    """Match a person's rows. Python folds the names, since the databases disagree outside ASCII."""
    names = connection.execute(select(_c.speaker, _c.account).where(here).distinct())
    spellings = {each for row in names for each in row if each and fold(each) == name}
    by_nick = false() if only_account else _c.speaker.in_(spellings)
    return _c.account.in_(spellings) | by_nick


def _erase(
    connection: Connection, numbers: set[int], change: int
) -> tuple[set[str], set[ChannelKey]]:
    """Return the speakers and the channels that the messages had."""
    speakers, keys = set(), set()
    erase = update(messages).values(speaker="", text="", account=None, edited=LAST_STAMP)
    with derived.updating(connection, numbers, with_events=False):
        for some in in_pages(numbers):
            whose = select(_c.speaker, _c.origin, _c.channel).where(_c.seq.in_(some)).distinct()
            for speaker, *key in connection.execute(whose).all():
                speakers.add(speaker)
                keys.add(ChannelKey(*key))
            connection.execute(erase.values(change=change).where(_c.seq.in_(some)))
    return speakers, keys


def _follow(connection: Connection, name: str, visits: list[Visit]) -> None:
    for visit in visits:
        nick = fold(visit.nick)
        if visit.goes_on or (visit.is_later and is_variant(nick, of=name)):
            opt_out(connection, Person(visit.origin, nick, False), follows=name)


def _drop_rejects(connection: Connection, origin: str, names: set[str]) -> int:
    query = select(rejects.c.seq, rejects.c.payload).execution_options(yield_per=100)
    if origin != EVERYWHERE:
        query = query.where(rejects.c.origin == origin)
    numbers = [row.seq for row in connection.execute(query) if has_name(row.payload, names)]
    for number in numbers:
        connection.execute(delete(rejects).where(rejects.c.seq == number))
    return len(numbers)


def _purge_files(database: Database) -> None:
    """Clear old row versions and index entries, in which both databases keep removed text."""
    similar.purge(database)
    if not database.file:
        database.maintain(
            "VACUUM (ANALYZE, INDEX_CLEANUP ON) messages, rejects, threads, questions"
        )
        return
    purging.merge_index(database, "messages_search")
    purging.empty_log(database)
