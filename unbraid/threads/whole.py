"""Reads every thread of a channel with all its messages, a few thousand messages at a time."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from unbraid.core.message import ChannelKey, Stage, StoredMessage
from unbraid.questions.speech import is_shown
from unbraid.threads.queries import Threads
from unbraid.threads.thread import Thread

#: Threads are read together until they have this many messages. A longer one is still read whole.
_BATCH = 2000


class WholeThread(NamedTuple):
    thread: Thread
    #: In order of arrival. They include system lines and erased messages.
    messages: list[StoredMessage]
    #: The message that answers, if it is in another thread.
    answer_elsewhere: StoredMessage | None = None

    @property
    def question(self) -> StoredMessage | None:
        return self._find(self.thread.outcome and self.thread.outcome.id)

    @property
    def answer(self) -> StoredMessage | None:
        outcome = self.thread.outcome
        return self.answer_elsewhere or self._find(outcome and outcome.answer)

    def _find(self, message_id: str | None) -> StoredMessage | None:
        return next((each for each in self.messages if each.message.id == message_id), None)


def whole_threads(
    queries: Threads,
    key: ChannelKey,
    is_wanted: Callable[[Thread], bool],
    on_progress: Callable[[int], None] = lambda _: None,
) -> Iterator[WholeThread]:
    """Yield threads in the order in which they began. `on_progress` gets each page's length."""
    for firsts, length in queries.first_messages(key):
        found = queries.threads_of(firsts)
        threads = (_counting_unlinked(found[each.number], each) for each in firsts)
        for batch in _batches(filter(is_wanted, threads)):
            for each in queries.in_threads(key, batch):
                batch[each.link.thread].messages.append(each)
            for whole in batch.values():
                if whole.thread.outcome and whole.thread.outcome.answer and not whole.answer:
                    whole = whole._replace(answer_elsewhere=queries.answer_of(whole.thread))
                if whole.messages:
                    yield whole
        on_progress(length)


def _counting_unlinked(thread: Thread, first: StoredMessage) -> Thread:
    """A message that has no link yet is a thread of its own, which the derived tables lack."""
    if first.link.stage is Stage.RECEIVED and not thread.size and is_shown(first.message):
        return thread._replace(size=1, participants=[first.message.speaker], finished=False)
    return thread


def _batches(threads: Iterable[Thread]) -> Iterator[dict[str, WholeThread]]:
    batch: dict[str, WholeThread] = {}
    size = 0
    for thread in threads:
        batch[thread.id] = WholeThread(thread, [])
        size += thread.size
        if size >= _BATCH:
            yield batch
            batch, size = {}, 0
    if batch:
        yield batch
