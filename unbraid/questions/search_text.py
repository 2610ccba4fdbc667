"""Chooses the messages that "asked before" can find, and the text by which it finds each."""

import re
from collections.abc import Sequence

from unbraid.core.message import StoredMessage
from unbraid.questions.model import AFTER
from unbraid.questions.speech import same_person

MAX_CHARACTERS = 400
#: This is far below the detector's threshold, since a missed question can never be found.
_LIKELY = 0.01
_MAX_SCANNED = 2000
_NOISE = re.compile(r"(?<!\S)@[\w-]+|https?://\S+|[\x00-\x1f\ud800-\udfff]")


def search_text(chat: Sequence[StoredMessage], at: int, probability: float) -> str | None:
    """Return the text to index under one of a channel's spoken messages, or None.

    A question often takes several lines, and its replies name its subject in other words. So the
    text goes on with the asker's next lines in the thread, and then with other people's.
    """
    if probability < _LIKELY:
        return None
    link = chat[at].link
    thread = [each.message for each in chat[at : at + AFTER + 1] if each.link.thread == link.thread]
    thread.sort(key=lambda message: not same_person(message, link.message))
    return clean(" ".join(each.text[:_MAX_SCANNED] for each in thread))[:MAX_CHARACTERS] or None


def clean(text: str) -> str:
    """Drop mentions and URLs, which make unrelated texts look alike, and control codes."""
    return " ".join(_NOISE.sub(" ", text[:_MAX_SCANNED]).split())
