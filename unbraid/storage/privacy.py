"""Reads, locks and changes the privacy rules.

Writers take a shared lock on the privacy row, and an erasure takes an exclusive one. So a write
either commits before the erasure, which then erases it, or sees the new opt-out.
"""

from collections.abc import Iterable
from datetime import UTC, datetime

from sqlalchemy import ColumnElement, Connection, bindparam, select, update

from unbraid.core.message import Message, fold
from unbraid.core.privacy import EVERYWHERE, Person, PrivacyRules
from unbraid.storage import bulk
from unbraid.storage.database import Database
from unbraid.storage.tables import optouts, privacy

_o = optouts.c
_SHARED = select(privacy.c.horizon).with_for_update(read=True)
_EXCLUSIVE = select(privacy.c.horizon).with_for_update()
_OF_NAMES = select(optouts).where(_o.name.in_(bindparam("names")))
_REPLACE = """(origin, name, is_account)
    DO UPDATE SET until = excluded.until, follows = excluded.follows
    WHERE optouts.until IS NOT NULL OR optouts.follows IS NOT NULL"""


def lock_rules(
    connection: Connection, messages: Iterable[Message] | None = (), exclusive: bool = False
) -> PrivacyRules:
    """Call this first in a transaction. It reads the opt-outs for `messages`, or all for None."""
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("BEGIN IMMEDIATE")
    horizon = connection.scalar(_EXCLUSIVE if exclusive else _SHARED)
    if messages is None:
        rows = connection.execute(select(optouts))
    elif names := {fold(name) for m in messages for name in (m.speaker, m.account) if name}:
        rows = connection.execute(_OF_NAMES, {"names": list(names)})
    else:
        return PrivacyRules(horizon)
    stored = {Person(row.origin, row.name, row.is_account): row for row in rows}
    follows = {person: row.follows for person, row in stored.items() if row.follows}
    return PrivacyRules(horizon, {person: row.until for person, row in stored.items()}, follows)


def opt_out(
    connection: Connection,
    person: Person,
    until: datetime | None = None,
    follows: str | None = None,
) -> None:
    """Record an opt-out. It replaces any earlier one, except a person's own that has no end."""
    bulk.insert(connection, optouts, _o.keys(), [(*person, until, follows)], _REPLACE)


def opt_in(database: Database, name: str) -> bool:
    """Store a person's messages again from now on. Return False if they had not opted out."""
    return _end_opt_outs(database, _named(name))


def opt_in_self(database: Database, asker: Message) -> bool:
    """End the opt-outs that this person could have made. Return False if there were none.

    Anyone can take a nick, so only an account ends one of an account, or one for every origin.
    """
    other = optouts.alias().c
    everywhere = select(other.name).where(other.origin == EVERYWHERE, other.until.is_(None))
    theirs = (_o.origin == asker.origin) & ~_o.is_account & _named(asker.speaker)
    theirs &= _o.follows.is_(None) | _o.follows.not_in(everywhere)
    if asker.account:
        theirs |= _o.origin.in_([asker.origin, EVERYWHERE]) & _named(asker.account)
    return _end_opt_outs(database, theirs)


def _named(name: str) -> ColumnElement[bool]:
    """Match the opt-outs of a name, and those of the nicks that its user changed to."""
    return (_o.name == fold(name)) | (_o.follows == fold(name))


def _end_opt_outs(database: Database, which: ColumnElement[bool]) -> bool:
    ending = update(optouts).where(which, _o.until.is_(None)).values(until=datetime.now(UTC))
    with database.writing() as connection:
        return connection.execute(ending).rowcount > 0
