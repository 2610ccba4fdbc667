"""Reads every thread of a channel with all its messages, a few hundred threads at a time."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from unbraid.core.message import ChannelKey, StoredMessage
from unbraid.storage import queries as stored
from unbraid.threads.queries import Threads
from unbraid.threads.thread import Thread

_PAGE = 1000


class WholeThread(NamedTuple):
    thread: Thread
    #: In order of arrival. They include system lines and erased messages.
    messages: list[StoredMessage]


def whole_threads(
    queries: Threads,
    key: ChannelKey,
    is_wanted: Callable[[Thread], bool],
    on_progress: Callable[[int], None] = lambda _: None,
) -> Iterator[WholeThread]:
    """Yield threads in the order in which they began. `on_progress` gets each page's length."""
    after = 0
    while page := stored.page(queries.database, key, _PAGE, None, after):
        threads = queries.threads_of(page).items()
        wanted = {
            thread.id: WholeThread(thread, [])
            for number, thread in threads
            if number == thread.number and is_wanted(thread)
        }
        for each in stored.in_threads(queries.database, key, wanted):
            wanted[each.link.thread].messages.append(each)
        yield from (each for each in wanted.values() if each.messages)
        on_progress(len(page))
        after = page[-1].number
