"""What the LLM is shown of a channel. It is a copy, so the window is free to move on."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

from unbraid.core.message import Message
from unbraid.core.scorer import Prediction
from unbraid.core.window import Window

#: How far back a dialogue is followed.
REACH = 255
#: For a review: how many dialogues, how unlikely at worst, and how much of the end of each.
_DIALOGUES, _HOPELESS, _TAIL = 4, 0.01, 6


class Earlier(NamedTuple):
    message: Message
    thread: str
    distance: int


class Excerpt(NamedTuple):
    #: Oldest first. These are the target's choices, one by one or by dialogue.
    earlier: list[Earlier]
    target: Message
    #: The subsequent context: evidence, and never a choice for the target.
    later: list[Message]
    #: Which messages are asked about, by how far after the target they are.
    asked: Sequence[int] = (0,)

    @property
    def messages(self) -> list[Message]:
        return [*(each.message for each in self.earlier), self.target, *self.later]

    def smaller(self) -> Self | None:
        """Without the third that is furthest from those asked about; None if none can be spared."""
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
    #: Set if it chose only the thread. `distance` then leads to that thread's latest message.
    thread: str | None = None
    reason: str | None = None


def stretch_excerpt(window: Window[Any], positions: Sequence[int], back: int) -> Excerpt:
    """Every message from `back` before the first position on. No parent is out of reach."""
    first = positions[0]
    earlier = _earlier(window, first)[-min(back, REACH - (positions[-1] - first)) :]
    return _excerpt(window, first, earlier)._replace(asked=[each - first for each in positions])


def whole_excerpt(window: Window[Any], position: int, back: int) -> Excerpt:
    """The paper's: `back` messages, and the rest of each dialogue that they are in (§3.2.2)."""
    earlier = _earlier(window, position)
    threads = {each.thread for each in earlier[-back:]}
    return _excerpt(window, position, (each for each in earlier if each.thread in threads))


def likely_excerpt(window: Window[Any], position: int, to_review: Prediction) -> Excerpt:
    """Of each dialogue that the first model finds likely: its start, end and candidates."""
    odds = thread_odds(window, position, to_review)
    odds.pop(None, None)
    earlier = _earlier(window, position)
    shown = {
        d
        for d, p in zip(to_review.distances, to_review.probabilities, strict=True)
        if p >= _HOPELESS
    }
    ranked = sorted(odds.items(), key=lambda each: -each[1])[:_DIALOGUES]
    likely = {thread for thread, p in ranked if p >= min(_HOPELESS, ranked[0][1])}
    for thread in likely:
        distances = [each.distance for each in earlier if each.thread == thread]
        shown.update(distances[:1], distances[-_TAIL:])
    return _excerpt(
        window, position, (e for e in earlier if e.thread in likely and e.distance in shown)
    )


def thread_odds(
    window: Window[Any], position: int, prediction: Prediction
) -> dict[str | None, float]:
    """The probability of each thread, with None for a new one."""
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
