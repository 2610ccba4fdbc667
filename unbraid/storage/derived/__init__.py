"""Keeps the derived tables true: `threads`, `questions`, `activity` and the similarity index.

Their rows follow from the messages and from people's marks. Whatever changes a linked message
calls `updating` or `update` in the same transaction, after it has locked the change counter. Only
the rows that the change can reach are worked out again. A daemon may put this off: see backlog.py.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager

from sqlalchemy import Connection

from unbraid.core.message import ChannelKey, StoredMessage
from unbraid.storage.derived import backlog
from unbraid.storage.derived.channel import END, Change, ChannelView
from unbraid.storage.derived.planning import inputs_of, plan_changes
from unbraid.storage.derived.questions import update_questions
from unbraid.storage.rows import by_numbers


@contextmanager
def updating(
    connection: Connection, numbers: Collection[int], *, with_events: bool
) -> Iterator[None]:
    """Update the tables for these messages, which the block may link, change or delete."""
    before = by_numbers(connection, numbers)
    # The tables must first know which threads these messages are in now.
    for key in backlog.read(connection, {each.message.key for each in before.values()}):
        backlog.catch_up(connection, key, limit=0)
    yield
    after = by_numbers(connection, numbers)
    changes = (Change(before.get(number), after.get(number)) for number in sorted(numbers))
    changed = (each for each in changes if _inputs(each.before) != _inputs(each.after))
    update(connection, changed, with_events=with_events)


def update(connection: Connection, changes: Iterable[Change], *, with_events: bool) -> None:
    """Take changes in order of number. Those to messages in the backlog are left to it."""
    by_channel: defaultdict[ChannelKey, list[Change]] = defaultdict(list)
    for change in changes:
        by_channel[change.versions[0].message.key].append(change)
    lags = backlog.read(connection, by_channel)
    for key, its in by_channel.items():
        up_to = lags[key].start - 1 if key in lags else END
        if known := [each for each in its if each.versions[0].number <= up_to]:
            plan_changes(channel := ChannelView(connection, key, up_to), known, with_events)
            channel.flush(connection)


def update_reach(connection: Connection, inserted: StoredMessage) -> None:
    """Judge the questions again whose evidence an insertion may have pushed out of their reach."""
    # A deletion at that place would change the reach of the same questions.
    channel = ChannelView(connection, inserted.message.key, END)
    update_questions(channel, [Change(inserted, None)])
    channel.flush(connection)


def _inputs(stored: StoredMessage | None) -> object:
    return stored and (stored.message, inputs_of(stored.link))
