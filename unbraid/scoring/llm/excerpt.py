"""Selects the messages that the LLM sees. An excerpt is a copy, so the window can move on."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

from unbraid.core.message import Message
from unbraid.core.scorer import Prediction
from unbraid.core.window import Window

#: An excerpt reaches at most this many messages back.
REACH = 255
#: A review shows this many dialogues, of at least this probability, with this many last messages.
_DIALOGUES, _MIN_PROBABILITY, _TAIL = 4, 0.01, 6


class Earlier(NamedTuple):
    message: Message
    thread: str
    distance: int


class Excerpt(NamedTuple):
    #: The messages that the target may answer, oldest first.
    earlier: list[Earlier]
    target: Message
    #: The subsequent context. It is evidence only, and never a parent of the target.
    later: list[Message]
    #: The messages that the LLM is asked about, as offsets from the target.
    asked: Sequence[int] = (0,)

    @property
    def messages(self) -> list[Message]:
        return [*(each.message for each in self.earlier), self.target, *self.later]

    def smaller(self) -> Self | None:
        """Drop the furthest third of the context on each side. Return None if all is needed."""
        needed = self.asked[-1]
        if len(self.earlier) <= 1 and len(self.later) == needed:
            return None
        earlier = self.earlier[-max(2 * len(self.earlier) // 3, 1) :]
        later = self.later[: needed + 2 * (len(self.later) - needed) // 3]
        return self._replace(earlier=earlier, later=later)


class LlmChoice(NamedTuple):
    """The LLM's choice for one message."""

    #: How far back the parent is, or 0 for a new thread.
    distance: int
    #: Set if the LLM chose only a thread. `distance` then leads to that thread's latest message.
    thread: str | None = None
    reason: str | None = None


def stretch_excerpt(window: Window[Any], positions: Sequence[int], back: int) -> Excerpt:
    """Show every message from `back` before the stretch on, keeping all parents within REACH."""
    first = positions[0]
    earlier = _earlier(window, first)[-min(back, REACH - (positions[-1] - first)) :]
    return _excerpt(window, first, earlier)._replace(asked=[each - first for each in positions])


def whole_excerpt(window: Window[Any], position: int, back: int) -> Excerpt:
    """Show `back` messages and the rest of their dialogues, as in the paper's §3.2.2."""
    earlier = _earlier(window, position)
    threads = {each.thread for each in earlier[-back:]}
    return _excerpt(window, position, (each for each in earlier if each.thread in threads))


def likely_excerpt(window: Window[Any], position: int, to_review: Prediction) -> Excerpt:
    """Show the start, end and candidates of each dialogue that the first model finds likely."""
    odds = thread_odds(window, position, to_review)
    odds.pop(None, None)
    earlier = _earlier(window, position)
    candidates = zip(to_review.distances, to_review.probabilities, strict=True)
    shown = {distance for distance, p in candidates if p >= _MIN_PROBABILITY}
    ranked = sorted(odds.items(), key=lambda each: -each[1])[:_DIALOGUES]
    likely = {thread for thread, p in ranked if p >= min(_MIN_PROBABILITY, ranked[0][1])}
    for thread in likely:
        distances = [each.distance for each in earlier if each.thread == thread]
        shown.update(distances[:1], distances[-_TAIL:])
    chosen = (each for each in earlier if each.thread in likely and each.distance in shown)
    return _excerpt(window, position, chosen)


def thread_odds(
    window: Window[Any], position: int, prediction: Prediction
) -> dict[str | None, float]:
    """Return the probability of each thread, with the key None for a new thread."""
    odds: dict[str | None, float] = defaultdict(float)
    for distance, probability in zip(prediction.distances, prediction.probabilities, strict=True):
        odds[window[position - distance].thread if distance else None] += probability
    return odds


def _earlier(window: Window[Any], position: int) -> list[Earlier]:
    places = range(max(position - REACH, window.start), position)
    return [Earlier(window[at].message, window[at].thread, position - at) for at in places]


def _excerpt(window: Window[Any], position: int, earlier: Iterable[Earlier]) -> Excerpt:
    later = [window[at].message for at in range(position + 1, window.end)]
    return Excerpt(list(earlier), window[position].message, later)
