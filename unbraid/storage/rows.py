"""Converts between the core's types and rows of the `messages` table."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from operator import attrgetter
from typing import TypeVar

from sqlalchemy import ColumnElement, Connection, FromClause, bindparam, select, true

from unbraid.core.delivery import LAST_STAMP
from unbraid.core.message import Assignment, ChannelKey, Message, Stage, StoredMessage
from unbraid.core.privacy import PrivacyRules
from unbraid.storage import bulk
from unbraid.storage.database import AnyRow
from unbraid.storage.privacy import opt_out
from unbraid.storage.tables import messages, renumbered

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
LINKED = ASSIGNMENTS.where(_c.stage != Stage.RECEIVED.value)
SHOWN = (_c.kind != "system") & (_c.text != "")
_BY_NUMBERS = LINKED.where(_c.seq.in_(bindparam("numbers")))
#: The most values that go into one IN list.
_PAGE = 1000
_T = TypeVar("_T")


def in_channel(key: ChannelKey | None, table: FromClause = messages) -> ColumnElement[bool]:
    """With no `key`, the query can be built once, and then run with any key's `_asdict()`."""
    origin, channel = key or (bindparam("origin"), bindparam("channel"))
    return (table.c.origin == origin) & (table.c.channel == channel)


IN_CHANNEL = in_channel(None)


def among(keys: Iterable[ChannelKey] | None, table: FromClause = messages) -> ColumnElement[bool]:
    """None means any channel. As one expression, the pair cannot tempt the planner to its index."""
    if keys is None:
        return true()
    places = [f"{origin}\n{channel}" for origin, channel in keys]
    return (table.c.origin + "\n" + table.c.channel).in_(places)


def in_pages(values: Iterable[_T]) -> Iterator[list[_T]]:
    """Split values into lists that are short enough for IN."""
    rest = iter(values)
    while page := list(islice(rest, _PAGE)):
        yield page


def by_numbers(connection: Connection, numbers: Iterable[int]) -> dict[int, StoredMessage]:
    """Return those of the messages that are stored and linked."""
    pages = (connection.execute(_BY_NUMBERS, {"numbers": some}) for some in in_pages(numbers))
    return {row.seq: to_stored(row) for page in pages for row in page}


def current_number(connection: Connection, number: int) -> int:
    """Return the number that a message has now, given any that it has had."""
    while new := connection.scalar(select(renumbered.c.new).filter_by(old=number)):
        number = new
    return number


def insert_messages(
    connection: Connection,
    rules: PrivacyRules,
    assignments: Iterable[Assignment],
    shards: Mapping[ChannelKey, str],
    change: int | None = None,
    numbers: Sequence[int] = (),
) -> None:
    """Every new message is inserted here, so that the `rules` always apply. Repeats are skipped."""
    rows = []
    for at, each in enumerate(assignments):
        if not rules.is_too_old(each.message):
            message = rules.apply_opt_outs(each.message)
            edited = LAST_STAMP if message.is_erased else None
            rest = each.revision, edited, shards.get(message.key, ""), change, *numbers[at : at + 1]
            rows.append(_message_values(message) + _decided_values(each) + rest)
    names = [*_MESSAGE, *_DECIDED, "revision", "edited", "shard", "change"]
    if numbers:
        names.append("seq")
    bulk.insert(connection, messages, names, rows)
    for person, (until, follows) in rules.unsaved.items():
        opt_out(connection, person, until, follows)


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
