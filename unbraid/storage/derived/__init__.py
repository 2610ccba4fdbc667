"""Keeps the derived tables true: `threads`, `questions`, `activity` and the similarity index.

Their rows follow from the messages and from people's marks. Whatever changes a linked message
calls `updating` or `update` in the same transaction, after it has locked the change counter. Only
the rows that the change can reach are worked out again.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager

from sqlalchemy import Connection

from unbraid.core.message import ChannelKey, StoredMessage
from unbraid.storage import events
from unbraid.storage.derived.activity import update_activity
from unbraid.storage.derived.channel import END, Change, ChannelView
from unbraid.storage.derived.questions import update_questions
from unbraid.storage.derived.threads import update_threads
from unbraid.storage.rows import by_numbers


@contextmanager
def updating(
    connection: Connection, numbers: Collection[int], *, with_events: bool
) -> Iterator[None]:
    """Update the tables for these messages, which the block may link, change or delete."""
    before = by_numbers(connection, numbers)
    yield
    after = by_numbers(connection, numbers)
    changes = (Change(before.get(number), after.get(number)) for number in sorted(numbers))
    changed = (each for each in changes if _inputs(each.before) != _inputs(each.after))
    update(connection, changed, with_events=with_events)


def update(
    connection: Connection, changes: Iterable[Change], *, with_events: bool, up_to: int = END
) -> None:
    """Take changes in order of number. Messages after `up_to` count as not yet stored."""
    by_channel: defaultdict[ChannelKey, list[Change]] = defaultdict(list)
    for change in changes:
        by_channel[change.versions[0].message.key].append(change)
    causes: list[events.Cause] = []
    for key, its_changes in by_channel.items():
        channel = ChannelView(connection, key, up_to)
        update_activity(channel, its_changes)
        causes += update_threads(channel, its_changes)
        causes += update_questions(channel, its_changes)
    if with_events:
        events.queue(connection, causes)


def update_reach(connection: Connection, inserted: StoredMessage) -> None:
    """Judge the questions again whose evidence an insertion may have pushed out of their reach."""
    # A deletion at that place would change the reach of the same questions.
    update_questions(ChannelView(connection, inserted.message.key, END), [Change(inserted, None)])


def _inputs(stored: StoredMessage | None) -> object:
    """Return what the tables depend on. Most writes change only a link's stage."""
    if stored is None:
        return None
    link = stored.link
    return link.message, link.parent, link.thread, link.confidence, link.clock
