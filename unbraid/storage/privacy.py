"""The rules on what may be stored. Whatever writes chat holds them until it commits.

An erasure holds them alone. So it falls wholly before a write, which then obeys it, or after.
"""

from collections.abc import Iterable

from sqlalchemy import Connection, bindparam, select

from unbraid.core.message import Message
from unbraid.core.privacy import Person, Rules
from unbraid.storage.tables import optouts, privacy

_SHARED = select(privacy.c.horizon).with_for_update(read=True)
_ALONE = select(privacy.c.horizon).with_for_update()
_OF_NAMES = select(optouts).where(optouts.c.name.in_(bindparam("names")))


def hold_rules(
    connection: Connection, about: Iterable[Message] | None = (), alone: bool = False
) -> Rules:
    """First in its transaction. With opt-outs only for the speakers `about`, or all for None."""
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("BEGIN IMMEDIATE")
    horizon = connection.scalar(_ALONE if alone else _SHARED)
    if about is None:
        rows = connection.execute(select(optouts))
    elif names := {name.casefold() for m in about for name in (m.speaker, m.account) if name}:
        rows = connection.execute(_OF_NAMES, {"names": list(names)})
    else:
        return Rules(horizon)
    return Rules(horizon, {Person(r.origin, r.name, r.is_account): r.until for r in rows})
