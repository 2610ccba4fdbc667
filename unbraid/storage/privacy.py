"""Reads, locks and changes the privacy rules.

Writers take a shared lock on the privacy row, and an erasure takes an exclusive one. So a write
either commits before the erasure, which then erases it, or sees the new opt-out.
"""

from collections.abc import Iterable
from datetime import UTC, datetime

from sqlalchemy import ColumnElement, Connection, bindparam, delete, func, select, update

from unbraid.core.message import Message
from unbraid.core.privacy import EVERYWHERE, Person, PrivacyRules
from unbraid.storage import bulk
from unbraid.storage.database import Database
from unbraid.storage.tables import optouts, privacy

_o = optouts.c
_SHARED = select(privacy.c.horizon).with_for_update(read=True)
_EXCLUSIVE = select(privacy.c.horizon).with_for_update()
_OF_NAMES = select(optouts).where(_o.name.in_(bindparam("names")))


def lock_rules(
    connection: Connection, messages: Iterable[Message] | None = (), exclusive: bool = False
) -> PrivacyRules:
    """Call this first in a transaction. It reads the opt-outs for `messages`, or all for None."""
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("BEGIN IMMEDIATE")
    horizon = connection.scalar(_EXCLUSIVE if exclusive else _SHARED)
    if messages is None:
        rows = connection.execute(select(optouts))
    elif names := {name.casefold() for m in messages for name in (m.speaker, m.account) if name}:
        rows = connection.execute(_OF_NAMES, {"names": list(names)})
    else:
        return PrivacyRules(horizon)
    return PrivacyRules(horizon, {Person(r.origin, r.name, r.is_account): r.until for r in rows})


def opt_out(
    connection: Connection,
    person: Person,
    until: datetime | None = None,
    follows: str | None = None,
) -> None:
    """Record an opt-out. It replaces one that has an end, but never a permanent one."""
    connection.execute(delete(optouts).filter_by(**person._asdict()).where(_o.until.is_not(None)))
    if follows:  # Keep the nick that first opted out, so that one opt-in finds all that followed.
        its = select(_o.follows).filter_by(origin=person.origin, name=follows, is_account=False)
        follows = connection.scalar(its) or follows
    bulk.insert(connection, optouts, _o.keys(), [(*person, until, follows)])


def opt_in(database: Database, name: str) -> bool:
    """Store a person's messages again from now on. Return False if they had not opted out."""
    with database.writing() as connection:
        return _end_opt_outs(connection, _of_nick(name.casefold()) | (_o.name == name.casefold()))


def opt_in_self(database: Database, asker: Message) -> bool:
    """End the opt-outs that this person could have made. Return False if there were none.

    Anyone can take a nick, so only an account ends one of an account, or one for every origin.
    """
    theirs = (_o.origin == asker.origin) & _of_nick(asker.speaker.casefold())
    if asker.account:
        named = (_o.name == asker.account.casefold()) | (_o.follows == asker.account.casefold())
        theirs |= _o.origin.in_([asker.origin, EVERYWHERE]) & named
    with database.writing() as connection:
        return _end_opt_outs(connection, theirs)


def _of_nick(nick: str) -> ColumnElement[bool]:
    """Match the opt-outs of a nick, and of the other nicks that its user changed from or to."""
    other = optouts.alias().c
    followed = select(other.follows).where(other.name == nick, other.until.is_(None))
    first = func.coalesce(_o.follows, _o.name)
    return ~_o.is_account & ((first == nick) | first.in_(followed))


def _end_opt_outs(connection: Connection, which: ColumnElement[bool]) -> bool:
    ending = update(optouts).where(which, _o.until.is_(None)).values(until=datetime.now(UTC))
    return connection.execute(ending).rowcount > 0
