"""Gathers the cases of a whole log that is held in memory, for training and measuring."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from unbraid.core.message import Assignment, StoredMessage
from unbraid.questions.evidence import REACH, Case, gather


def as_stored(changes: Iterable[Assignment]) -> list[StoredMessage]:
    """Return each message with its last link. Its id, which is its line, becomes its number."""
    latest = {int(each.message.id): each for each in changes}
    return [StoredMessage(number, latest[number]) for number in sorted(latest)]


def cases_of(chat: Sequence[StoredMessage], numbers: Iterable[int]) -> list[Case]:
    """Return a case for each of the messages that have these numbers."""
    places = {each.number: place for place, each in enumerate(chat)}
    threads = defaultdict(list)
    for each in chat:
        threads[each.link.thread].append(each)
    cases = []
    for number in numbers:
        question, start = chat[places[number]], places[number] + 1
        in_thread = (each for each in threads[question.link.thread] if each.number > number)
        cases.append(gather(question, list(chat[start : start + REACH]), in_thread))
    return cases
