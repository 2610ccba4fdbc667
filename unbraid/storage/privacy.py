"""The rules on what may be stored. Whatever writes chat holds them until it commits.

An erasure holds them alone. So it falls wholly before a write, which then obeys it, or after.
"""

from collections.abc import Iterable

from sqlalchemy import Connection, select

from unbraid.core.message import Message
from unbraid.core.privacy import Person, Rules, people_in
from unbraid.storage.tables import optouts, privacy


def hold_rules(
    connection: Connection, about: Iterable[Message] | None = (), alone: bool = False
) -> Rules:
    """First in its transaction. With opt-outs only for the speakers `about`, or all for None."""
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("BEGIN IMMEDIATE")
    horizon = connection.scalar(select(privacy.c.horizon).with_for_update(read=not alone))
    query = select(optouts)
    if about is not None:
        if not (names := {person.name for message in about for person in people_in(message)}):
            return Rules(horizon)
        query = query.where(optouts.c.name.in_(names))
    rows = connection.execute(query)
    return Rules(horizon, {Person(r.origin, r.name, r.is_account): r.until for r in rows})
