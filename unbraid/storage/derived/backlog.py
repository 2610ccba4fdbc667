"""The `backlog` table, which has a row for each channel whose derived tables lag behind.

Updating those tables has a fixed cost for each channel, which is many times that of linking a
message. So a daemon's commit only has to note what it has changed, and the tables catch up later,
many messages at a time. Until then they are those of the channel without its newest messages.
"""

from collections.abc import Iterable, Mapping
from itertools import groupby
from typing import NamedTuple

from msgspec.structs import replace
from sqlalchemy import Connection, bindparam, delete, select

from unbraid.core.message import Assignment, ChannelKey, Stage
from unbraid.storage import bulk
from unbraid.storage.derived.applying import apply_changes, inputs_of
from unbraid.storage.derived.channel import END, Change, ChannelView
from unbraid.storage.rows import by_numbers, in_channel, in_pages
from unbraid.storage.tables import backlog

#: How many messages are taken at a time by whoever waits for a channel to catch up.
PAGE = 2000

_b = backlog.c
_LOCK = (
    select(backlog)
    .where(_b.origin == bindparam("origin"), _b.channel.in_(bindparam("names")))
    .order_by(_b.channel)
    .with_for_update()
)
_DELETE = delete(backlog).where(in_channel(None, backlog))


class Lag(NamedTuple):
    #: The tables leave out the messages from this number on. It is END if they leave out none.
    start: int
    #: The earlier messages whose links have changed, each with the thread that the tables know.
    relinked: dict[int, str]
    #: Whether catching up causes events. It does not when the tables are filled afresh.
    is_live: bool = True


def read(connection: Connection, keys: Iterable[ChannelKey]) -> dict[ChannelKey, Lag]:
    """Return the lag of those channels that have one, and lock their rows."""
    return {
        ChannelKey(origin, row.channel): Lag(row.start, dict(row.relinked), row.is_live)
        for origin, its_keys in groupby(sorted(keys), lambda key: key.origin)
        for names in in_pages(key.channel for key in its_keys)
        for row in connection.execute(_LOCK, {"origin": origin, "names": names})
    }


def write(connection: Connection, lags: Mapping[ChannelKey, Lag]) -> None:
    rows = [
        key._asdict() | lag._asdict() | {"relinked": list(lag.relinked.items())}
        for key, lag in lags.items()
    ]
    bulk.replace(connection, backlog, rows)


def postpone(connection: Connection, links: Mapping[int, Assignment]) -> list[ChannelKey]:
    """Call this before the links are written. Return those of their channels that lag."""
    keys = {number: each.message.key for number, each in links.items()}
    lags = read(connection, set(keys.values()))
    unnoted = [n for n, key in keys.items() if key not in lags or n < lags[key].start]
    stored, changed = by_numbers(connection, unnoted), {}
    for number in unnoted:
        key, link, old = keys[number], links[number], stored.get(number)
        if link.stage is Stage.RECEIVED or (old and inputs_of(old.link) == inputs_of(link)):
            continue
        lag = lags.get(key) or Lag(END, {})
        if old:
            lag.relinked.setdefault(number, old.link.thread)
        changed[key] = lags[key] = lag if old else lag._replace(start=min(number, lag.start))
    write(connection, changed)
    return list(lags)


def catch_up(connection: Connection, key: ChannelKey, limit: int) -> bool:
    """Apply a channel's changed links and `limit` of its new messages. Say whether that was all."""
    if (lag := read(connection, [key]).get(key)) is None:
        return True
    changes = [
        Change(now._replace(link=replace(now.link, thread=lag.relinked[number])), now)
        for number, now in sorted(by_numbers(connection, lag.relinked).items())
    ]
    new = ChannelView(connection, key, END).linked_from(lag.start, limit + 1)
    start = new.pop().number if new[limit:] else END
    changes += [Change(None, each) for each in new]
    apply_changes(ChannelView(connection, key, start - 1), changes, lag.is_live)
    if start == END:
        connection.execute(_DELETE, key._asdict())
    else:
        write(connection, {key: Lag(start, {}, lag.is_live)})
    return start == END


def finish(connection: Connection, key: ChannelKey) -> None:
    """Bring a channel's tables wholly up to date, in this transaction."""
    while not catch_up(connection, key, PAGE):
        pass
