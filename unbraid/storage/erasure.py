"""Erasing what a person said, and what is too old; and seeing to it that it stays erased."""

import json
from datetime import UTC, datetime
from typing import NamedTuple

from sqlalchemy import Connection, delete, or_, select, true, tuple_, update

from unbraid.core.delivery import DELETED
from unbraid.core.privacy import EVERYWHERE
from unbraid.storage.database import Database
from unbraid.storage.privacy import hold_rules
from unbraid.storage.tables import gaps, messages, optouts, outbox, privacy, rejects

_c = messages.c
_BATCH = 5000


class Erased(NamedTuple):
    messages: int
    #: The names under which they were said.
    speakers: set[str]


def opt_out(database: Database, origin: str, name: str) -> None:
    with database.writing() as connection:
        hold_rules(connection, alone=True)
        _opt_out(connection, origin, name)


def opt_in(database: Database, name: str) -> bool:
    """What they say from now on is stored again. False if they had not opted out."""
    lasting = update(optouts).where(optouts.c.name == name.casefold(), optouts.c.until.is_(None))
    with database.writing() as connection:
        return connection.execute(lasting.values(until=datetime.now(UTC))).rowcount > 0


def forget(database: Database, name: str, origin: str, is_account: bool = False) -> Erased:
    """Empty the messages of a speaker or account, and opt them out. The links stay.

    If it `is_account`, what another account said under that nick is not theirs to erase.
    """
    here = true() if origin == EVERYWHERE else _c.origin == origin
    with database.writing() as connection:
        hold_rules(connection, alone=True)
        _opt_out(connection, origin, name)
        # Folded here, as the databases disagree on case outside ASCII.
        people = connection.execute(select(_c.speaker, _c.account).where(here).distinct())
        spellings = {each for row in people for each in row if each and _same(each, name)}
        by_nick = _c.speaker.in_(spellings) & (_c.account.is_(None) if is_account else true())
        theirs = here & or_(by_nick, _c.account.in_(spellings))

        speakers = set(connection.scalars(select(_c.speaker).where(theirs).distinct()))
        place = _c.origin, _c.channel
        heard = tuple_(*place).in_(select(*place).where(theirs).correlate(None))
        # An LLM's reason for any link in their channels may quote them.
        connection.execute(
            update(messages).where(_c.reason.is_not(None), heard).values(reason=None)
        )
        blank = update(messages).values(speaker="", text="", account=None, edited=DELETED)
        count = connection.execute(blank.where(theirs)).rowcount
        dropped = _drop_rejects(connection, origin, {name, *speakers})
        if count:
            connection.execute(update(privacy).values(erasures=privacy.c.erasures + 1))
    if count or dropped or not is_account:  # so that the operator can finish one that was cut short
        _scrub(database)
    return Erased(count, speakers)


def delete_before(database: Database, horizon: datetime) -> int:
    """In batches, so that a daemon can write between them."""
    with database.writing() as connection:
        rules = hold_rules(connection, alone=True)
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
        _scrub(database)
    return count


def _opt_out(connection: Connection, origin: str, name: str) -> None:
    row = {"origin": origin, "name": name.casefold()}
    connection.execute(delete(optouts).filter_by(**row))
    connection.execute(optouts.insert(), row)


def _drop_rejects(connection: Connection, origin: str, names: set[str]) -> int:
    """A payload that made no sense has no speaker, so any that holds the name as a string goes."""
    forms = {json.dumps(n, ensure_ascii=flag).casefold() for n in names for flag in (True, False)}
    query = select(rejects.c.seq, rejects.c.payload).execution_options(yield_per=100)
    if origin != EVERYWHERE:
        query = query.where(rejects.c.origin == origin)
    numbers = [
        number
        for number, payload in connection.execute(query)
        if any(form in payload.decode(errors="replace").casefold() for form in forms)
    ]
    for number in numbers:
        connection.execute(delete(rejects).where(rejects.c.seq == number))
    return len(numbers)


def _scrub(database: Database) -> None:
    """Both databases keep what is deleted, in the index and elsewhere, until told to tidy up."""
    if not database.file:
        database.maintain("VACUUM (ANALYZE, INDEX_CLEANUP ON) messages, rejects")
        return
    database.maintain("INSERT INTO messages_search (messages_search) VALUES ('optimize')")
    database.maintain("PRAGMA wal_checkpoint(TRUNCATE)")


def _same(one: str, other: str) -> bool:
    return one.casefold() == other.casefold()
