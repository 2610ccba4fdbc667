"""Reads and locks the privacy rules.

Writers take a shared lock on the privacy row, and an erasure takes an exclusive one. So a write
either commits before the erasure, which then erases it, or sees the new opt-out.
"""

from collections.abc import Iterable

from sqlalchemy import Connection, bindparam, select

from unbraid.core.message import Message
from unbraid.core.privacy import Person, PrivacyRules
from unbraid.storage.tables import optouts, privacy

_SHARED = select(privacy.c.horizon).with_for_update(read=True)
_EXCLUSIVE = select(privacy.c.horizon).with_for_update()
_OF_NAMES = select(optouts).where(optouts.c.name.in_(bindparam("names")))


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
