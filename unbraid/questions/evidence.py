"""Chooses the later messages from which a question's status and answer are judged."""

from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from unbraid.core.message import StoredMessage
from unbraid.questions.speech import is_spoken, names, same_person

#: The evidence is the next few spoken messages of the channel, and the next ones of the thread.
NEXT_IN_CHANNEL, NEXT_IN_THREAD = 6, 40
#: It is also the next ones that are by the asker or name the asker, in any thread, as long as
#: they are among the channel's next REACH messages.
NEXT_WITH_ASKER, REACH = 30, 5000


class Case(NamedTuple):
    question: StoredMessage
    #: These messages are all spoken, and in order of arrival.
    evidence: list[StoredMessage]
    #: No message after this number is evidence because of the asker. None means that one may be.
    last_with_asker: int | None


def gather(
    question: StoredMessage, in_channel: list[StoredMessage], in_thread: Iterable[StoredMessage]
) -> Case:
    """Choose the evidence from the messages that follow the question, in order of arrival."""
    asked, nearby = question.message, in_channel[:REACH]
    next_spoken = islice((each for each in nearby if is_spoken(each.message)), NEXT_IN_CHANNEL)
    involving = (
        each
        for each in nearby
        if (same_person(each.message, asked) or names(each.message.text, asked.speaker))
        and is_spoken(each.message)
    )
    with_asker = list(islice(involving, NEXT_WITH_ASKER))
    replies = islice((each for each in in_thread if is_spoken(each.message)), NEXT_IN_THREAD)
    by_number = {each.number: each for each in (*next_spoken, *with_asker, *replies)}
    last = with_asker[-1].number if len(with_asker) == NEXT_WITH_ASKER else None
    return Case(question, [by_number[number] for number in sorted(by_number)], last)
