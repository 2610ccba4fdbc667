"""The `backlog` table, which has a row for each channel whose derived tables lag behind.

Updating those tables has a fixed cost for each channel, which is many times that of linking a
message. So a daemon's commit only has to note what it has changed, and the tables catch up later,
many messages at a time. Until then they are those of the channel without its newest messages.
"""

from collections.abc import Iterable, Mapping
from itertools import groupby
from secrets import randbits
from typing import NamedTuple

from msgspec.structs import replace
from sqlalchemy import Connection, bindparam, delete, select

from unbraid.core.message import Assignment, ChannelKey, Stage
from unbraid.storage import bulk, changes
from unbraid.storage.database import Database
from unbraid.storage.derived.channel import END, Change, ChannelView
from unbraid.storage.derived.planning import inputs_of, plan_changes
from unbraid.storage.rows import by_numbers, in_channel, in_pages
from unbraid.storage.tables import backlog

#: How many messages a step takes: from a snapshot, and while it holds up other writers.
PAGE, SHORT_PAGE = 2000, 200

_b = backlog.c
_LAGS = (
    select(backlog)
    .where(_b.origin == bindparam("origin"), _b.channel.in_(bindparam("names")))
    .order_by(_b.channel)
)
_LOCK = _LAGS.with_for_update()
_DELETE = delete(backlog).where(in_channel(None, backlog))


class Lag(NamedTuple):
    #: The tables leave out the messages from this number on. It is END if they leave out none.
    start: int
    #: The earlier messages whose links have changed, each with the thread that the tables know.
    relinked: dict[int, str]
    #: Whether catching up causes events. It does not when the tables are filled afresh.
    is_live: bool = True
    #: It changes with every step, and so with every write to the channel except a daemon's links.
    token: int = 0


class Step(NamedTuple):
    """Some of a channel's backlog, worked out but not yet written."""

    lag: Lag
    channel: ChannelView
    #: The links of the messages that it has taken, by number.
    seen: dict[int, Assignment]


def read(
    connection: Connection, keys: Iterable[ChannelKey], lock: bool = True
) -> dict[ChannelKey, Lag]:
    """Return the lag of those channels that have one."""
    return {
        ChannelKey(origin, row.channel): Lag(row.start, dict(row.relinked), row.is_live, row.token)
        for origin, its_keys in groupby(sorted(keys), lambda key: key.origin)
        for names in in_pages(key.channel for key in its_keys)
        for row in connection.execute(_LOCK if lock else _LAGS, {"origin": origin, "names": names})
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
        lag = lags.get(key) or Lag(END, {}, token=randbits(62))
        if old:
            lag.relinked.setdefault(number, old.link.thread)
        changed[key] = lags[key] = lag if old else lag._replace(start=min(number, lag.start))
    write(connection, changed)
    return list(lags)


def prepare(connection: Connection, key: ChannelKey, limit: int) -> Step | None:
    """Work out a channel's changed links and `limit` of its new messages. This only reads."""
    if (lag := read(connection, [key], lock=False).get(key)) is None:
        return None
    taken = [
        Change(now._replace(link=replace(now.link, thread=lag.relinked[number])), now)
        for number, now in sorted(by_numbers(connection, lag.relinked).items())
    ]
    new = ChannelView(connection, key, END).linked_from(lag.start, limit + 1)
    channel = ChannelView(connection, key, new.pop().number - 1 if new[limit:] else END)
    taken += [Change(None, each) for each in new]
    plan_changes(channel, taken, lag.is_live)
    return Step(lag, channel, dict(each.after for each in taken if each.after))


def is_current(connection: Connection, step: Step) -> bool:
    """Whether nothing but a daemon's links has changed the channel since the step was prepared."""
    lags = read(connection, [step.channel.key])
    return any(lag.token == step.lag.token for lag in lags.values())


def apply(connection: Connection, step: Step) -> bool:
    """Write a step that is current, and say whether the channel has now caught up."""
    key, seen = step.channel.key, step.seen
    lag = read(connection, [key])[key]
    step.channel.flush(connection)
    # The daemon may have changed links and added messages since the step was prepared.
    relinked = {number: thread for number, thread in lag.relinked.items() if number not in seen}
    for number, link in by_numbers(connection, (n for n in seen if not seen[n].final)).values():
        if inputs_of(link) != inputs_of(seen[number]):
            relinked[number] = seen[number].thread
    onward = max(lag.start, max(seen, default=0) + 1)
    following = ChannelView(connection, key, END).linked_from(onward, 1)
    if following or relinked:
        start = following[0].number if following else END
        write(connection, {key: Lag(start, relinked, lag.is_live, randbits(62))})
        return False
    connection.execute(_DELETE, key._asdict())
    return True


def catch_up(connection: Connection, key: ChannelKey, limit: int) -> bool:
    """Prepare a step and apply it, in one transaction."""
    step = prepare(connection, key, limit) if read(connection, [key]) else None
    return step is None or apply(connection, step)


def take_page(database: Database, key: ChannelKey) -> tuple[int, bool]:
    """Take one step in its own commit. Return how many new messages it took, and if that was all.

    It is prepared from a snapshot, so other writers wait only while its results are written.
    """
    with database.snapshot() as connection:
        step = prepare(connection, key, PAGE)
    if step is None:
        return 0, True
    with database.writing() as connection:
        changes.lock_counter(connection, shared=True)
        # Frequent edits could spoil every step, so a short one is then prepared under the lock.
        if not (is_current(connection, step) or (step := prepare(connection, key, SHORT_PAGE))):
            return 0, True
        is_done = apply(connection, step)
        if step.seen and step.lag.is_live:  # Open pages fetch threads again if a message changes.
            changes.touch(connection, max(step.seen), changes.next_shared_change(connection))
    changes.raise_latest(database)
    return sum(number >= step.lag.start for number in step.seen), is_done


def shorten(database: Database, key: ChannelKey) -> None:
    """Leave little for `finish` to do, since other writers wait while that runs."""
    taken = PAGE
    while taken >= SHORT_PAGE:
        taken, _ = take_page(database, key)


def finish(connection: Connection, key: ChannelKey) -> None:
    """Bring a channel's tables wholly up to date, in this transaction."""
    while not catch_up(connection, key, PAGE):
        pass
