"""Opt-outs have their names in one Unicode form. Until now, only their case was folded."""

from typing import Any

import sqlalchemy as sa
from alembic import op

from unbraid.core.message import fold

revision = "0011"
down_revision = "0010"

_OPTOUTS = sa.table(
    "optouts", *map(sa.column, ("origin", "name", "is_account", "until", "follows"))
)


def upgrade() -> None:
    connection = op.get_bind()
    rows = sorted(connection.execute(sa.select(_OPTOUTS)), key=_strictness)
    folded = {
        (row.origin, fold(row.name), row.is_account): (row.until, row.follows and fold(row.follows))
        for row in rows
    }
    connection.execute(sa.delete(_OPTOUTS))
    if new := [dict(zip(_OPTOUTS.c.keys(), k + v, strict=True)) for k, v in folded.items()]:
        connection.execute(sa.insert(_OPTOUTS), new)


def _strictness(row: Any) -> tuple[Any, ...]:
    """Of two forms of a name, keep the opt-out that lasts longer, and then the person's own."""
    return row.until is None, row.until or 0, row.follows is None
