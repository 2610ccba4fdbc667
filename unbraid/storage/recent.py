"""Reads the rows from which the engine rebuilds a channel."""

from msgspec.structs import replace
from sqlalchemy import BigInteger, Connection, bindparam

from unbraid.core.message import UNSEEN, ChannelKey, Stage, StoredMessage
from unbraid.core.privacy import erased
from unbraid.storage.derived.channel import END
from unbraid.storage.rows import ASSIGNMENTS, IN_CHANNEL, to_stored
from unbraid.storage.tables import messages

_c = messages.c
_SEQ, _UP_TO = (bindparam(name, type_=BigInteger) for name in ("seq", "up_to"))
# These queries run often, and building one costs more than running it, so they are built once.
_NEWEST_FIRST = ASSIGNMENTS.where(IN_CHANNEL).order_by(_c.seq.desc())
_LAST_FINAL = _NEWEST_FIRST.where(_c.seq <= _UP_TO, _c.stage == Stage.FINAL.value).limit(1)
_SINCE = _NEWEST_FIRST.where(
    _c.seq > _SEQ, _c.seq <= _UP_TO, *(_c.stage != s.value for s in UNSEEN)
)
_BEFORE = _NEWEST_FIRST.where(_c.seq < _SEQ, ~_c.in_thread).limit(bindparam("limit"))


def recent(
    connection: Connection, key: ChannelKey, history: int, up_to: int = END
) -> list[StoredMessage]:
    """Return the last final link, `history` before it and all after it, oldest first."""
    values = key._asdict() | {"seq": 0, "limit": history, "up_to": up_to}
    if rows := list(connection.execute(_LAST_FINAL, values)):
        values["seq"] = rows[0].seq
        rows += connection.execute(_BEFORE, values).all()
    waiting = map(to_stored, connection.execute(_SINCE, values))
    return [*waiting, *map(_as_history, map(to_stored, rows))][::-1]


def _as_history(stored: StoredMessage) -> StoredMessage:
    """An erased row keeps its kind, and a killed import can leave links that are not final."""
    message = erased(stored.message) if stored.message.is_erased else stored.message
    return stored._replace(link=replace(stored.link, message=message, stage=Stage.FINAL))
