"""The rules on what may be stored. Whatever writes chat holds them until it commits.

An erasure holds them alone. So it falls wholly before a write, which then obeys it, or after.
"""

from collections.abc import Iterable

from sqlalchemy import Connection, select

from unbraid.core.message import Message
from unbraid.core.privacy import Rules, names_of
from unbraid.storage.tables import optouts, privacy


def hold_rules(
    connection: Connection, about: Iterable[Message] | None = (), alone: bool = False
) -> Rules:
    """First in its transaction. With opt-outs only for the speakers `about`, or all for None."""
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("BEGIN IMMEDIATE")
    row = connection.execute(select(privacy).with_for_update(read=not alone)).one()
    rules, query = Rules(row.erasures, row.horizon), select(optouts)
    if about is not None:
        if not (names := {name for message in about for name in names_of(message)}):
            return rules
        query = query.where(optouts.c.name.in_(names))
    rules.opted_out = {(each.origin, each.name): each.until for each in connection.execute(query)}
    return rules
