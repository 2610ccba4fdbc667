"""Converts between the core's types and rows of the `messages` table."""

from collections.abc import Iterable, Mapping
from operator import attrgetter

from sqlalchemy import ColumnElement, Connection, Table, bindparam, select

from unbraid.core.delivery import LAST_STAMP
from unbraid.core.message import Assignment, ChannelKey, Message, Stage, StoredMessage
from unbraid.core.privacy import PrivacyRules
from unbraid.storage import bulk
from unbraid.storage.database import AnyRow
from unbraid.storage.tables import messages

_c = messages.c
_MESSAGE, _LINK = Message.__match_args__, Assignment.__match_args__[1:]
#: The columns that the decoder decides. Only a correction changes the revision.
_DECIDED = tuple(name for name in _LINK if name != "revision")
_message_values = attrgetter(*_MESSAGE)
_decided_values = attrgetter(*("stage.value" if name == "stage" else name for name in _DECIDED))
_STAGES = {stage.value: stage for stage in Stage}

#: `to_message` takes the rows of MESSAGES; `to_assignment` and `to_stored`, those of ASSIGNMENTS.
MESSAGES = select(*(_c[name] for name in _MESSAGE), _c.seq)
ASSIGNMENTS = select(*(_c[name] for name in (*_MESSAGE, *_LINK)), _c.seq)
#: Like `in_channel`, for a query that is built once and then run with a key's `_asdict()`.
IN_CHANNEL = (_c.origin == bindparam("origin")) & (_c.channel == bindparam("channel"))


def in_channel(key: ChannelKey, table: Table = messages) -> ColumnElement[bool]:
    return (table.c.origin == key.origin) & (table.c.channel == key.channel)


def insert_messages(
    connection: Connection,
    rules: PrivacyRules,
    assignments: Iterable[Assignment],
    shards: Mapping[ChannelKey, str],
    change: int | None = None,
) -> None:
    """Every new message is inserted here, so that the `rules` always apply. Repeats are skipped."""
    rows = []
    for each in assignments:
        if not rules.is_too_old(each.message):
            message = rules.apply_opt_outs(each.message)
            edited = LAST_STAMP if message.is_erased else None
            rest = each.revision, edited, shards.get(message.key, ""), change
            rows.append(_message_values(message) + _decided_values(each) + rest)
    names = (*_MESSAGE, *_DECIDED, "revision", "edited", "shard", "change")
    bulk.insert_new(connection, messages, names, rows)


def update_links(connection: Connection, links: Mapping[int, Assignment], change: int) -> None:
    """Write each link into the row whose `seq` is its key in `links`."""
    rows = [(*_decided_values(each), change, seq) for seq, each in links.items()]
    bulk.update_each(connection, messages, (*_DECIDED, "change", "seq"), rows)


def to_message(row: AnyRow) -> Message:
    return Message(*row[: len(_MESSAGE)])


def to_assignment(row: AnyRow) -> Assignment:
    parent, thread, confidence, decided_by, stage, *rest = row[len(_MESSAGE) :][: len(_LINK)]
    message = to_message(row)
    return Assignment(message, parent, thread, confidence, decided_by, _STAGES[stage], *rest)


def to_stored(row: AnyRow) -> StoredMessage:
    return StoredMessage(row.seq, to_assignment(row))
