"""Erases a person's messages and deletes old ones, so that neither can be stored again."""

from datetime import UTC, datetime
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, delete, false, select, true, tuple_, update

from unbraid.core.delivery import LAST_STAMP
from unbraid.core.message import ChannelKey
from unbraid.core.privacy import EVERYWHERE, Person, has_name
from unbraid.storage.changes import mark_amended, next_change
from unbraid.storage.database import Database
from unbraid.storage.privacy import lock_rules
from unbraid.storage.tables import gaps, messages, optouts, outbox, privacy, rejects

_c = messages.c
_BATCH = 5000


class Erased(NamedTuple):
    messages: int
    #: The speaker names that the erased messages had.
    speakers: set[str]


def opt_out_nick(database: Database, origin: str, nick: str) -> None:
    with database.writing() as connection:
        lock_rules(connection, exclusive=True)
        _opt_out(connection, Person(origin, nick.casefold(), False))


def opt_in(database: Database, name: str) -> bool:
    """Store a person's messages again from now on. Return False if they had not opted out."""
    lasting = update(optouts).where(optouts.c.name == name.casefold(), optouts.c.until.is_(None))
    with database.writing() as connection:
        return connection.execute(lasting.values(until=datetime.now(UTC))).rowcount > 0


def forget(database: Database, name: str, origin: str, only_account: bool = False) -> Erased:
    """Erase the messages of a speaker or an account, and opt that person out. The links stay."""
    account = Person(origin, name.casefold(), True)
    lasting = select(optouts).filter_by(**account._asdict(), until=None)
    if only_account and database.read(lasting):  # This keeps repeated requests cheap.
        return Erased(0, set())
    with database.writing() as connection:
        lock_rules(connection, exclusive=True)
        change = next_change(connection)
        theirs = _said_by(connection, account, only_account)
        speakers = set(connection.scalars(select(_c.speaker).where(theirs).distinct()))
        places = select(_c.origin, _c.channel).where(theirs).distinct()
        keys = [ChannelKey(*row) for row in connection.execute(places)]
        erase = update(messages).values(speaker="", text="", account=None, edited=LAST_STAMP)
        count = connection.execute(erase.where(theirs).values(change=change)).rowcount
        # An LLM's reason for any link in these channels may quote the erased messages.
        quoting = _c.reason.is_not(None) & tuple_(_c.origin, _c.channel).in_(keys)
        connection.execute(update(messages).where(quoting).values(reason=None, change=change))
        mark_amended(connection, keys, change)
        dropped = _drop_rejects(connection, origin, {name, *speakers})

        for speaker in speakers:  # A log of the same chat has another origin, and no accounts.
            _opt_out(connection, Person(EVERYWHERE, speaker.casefold(), False), datetime.now(UTC))
        _opt_out(connection, account)
        if not only_account:
            _opt_out(connection, account._replace(is_account=False))
    if count or dropped or not only_account:  # Repeating the command finishes a cut-off purge.
        _purge_files(database)
    return Erased(count, speakers)


def delete_before(database: Database, horizon: datetime) -> int:
    """Delete the rows from before the horizon, in batches so that a daemon can write in between."""
    with database.writing() as connection:
        rules = lock_rules(connection, exclusive=True)
        connection.execute(update(privacy).values(horizon=max(horizon, rules.horizon or horizon)))
        connection.execute(delete(gaps).where(gaps.c.ended < horizon))
        dropped = connection.execute(delete(rejects).where(rejects.c.time < horizon)).rowcount
    count, after = 0, 0
    old = select(_c.seq).where(_c.time < horizon).order_by(_c.seq).limit(_BATCH)
    while numbers := [row.seq for row in database.read(old.where(_c.seq > after))]:
        with database.writing() as connection:
            connection.execute(delete(outbox).where(outbox.c.message.in_(numbers)))
            count += connection.execute(delete(messages).where(_c.seq.in_(numbers))).rowcount
        after = numbers[-1]
    if count or dropped:
        _purge_files(database)
    return count


def _said_by(connection: Connection, person: Person, only_account: bool) -> ColumnElement[bool]:
    """Match a person's rows. Python folds the case, since the databases disagree outside ASCII."""
    here = true() if person.origin == EVERYWHERE else _c.origin == person.origin
    names = connection.execute(select(_c.speaker, _c.account).where(here).distinct())
    spellings = {each for row in names for each in row if each and each.casefold() == person.name}
    by_nick = false() if only_account else _c.speaker.in_(spellings)
    return here & (_c.account.in_(spellings) | by_nick)


def _opt_out(connection: Connection, person: Person, until: datetime | None = None) -> None:
    """Record an opt-out. It replaces one that has an end, but never a permanent one."""
    this = delete(optouts).filter_by(**person._asdict())
    connection.execute(this.where(optouts.c.until.is_not(None)))
    if not connection.execute(select(optouts).filter_by(**person._asdict())).first():
        connection.execute(optouts.insert(), person._asdict() | {"until": until})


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
    if not database.file:
        database.maintain("VACUUM (ANALYZE, INDEX_CLEANUP ON) messages, rejects")
        return
    database.maintain("INSERT INTO messages_search (messages_search) VALUES ('optimize')")
    database.maintain("PRAGMA wal_checkpoint(TRUNCATE)")
