"""What the LLM is shown of a channel. It is a copy, so the window is free to move on."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple, Self

from unbraid.core.message import Message
from unbraid.core.scorer import Verdict
from unbraid.core.window import Window

#: How far back a dialogue is followed.
REACH = 255
#: For a review: how many dialogues, how unlikely at worst, and how much of the end of each.
_DIALOGUES, _HOPELESS, _TAIL = 4, 0.01, 6


class Earlier(NamedTuple):
    message: Message
    thread: str
    distance: int


class Case(NamedTuple):
    #: Oldest first. These are the choices, one by one or by dialogue.
    earlier: list[Earlier]
    target: Message
    #: The subsequent context: evidence, and never a choice.
    later: list[Message]

    def smaller(self) -> Self | None:
        """Without the third that is furthest from the target; None if nothing can be spared."""
        if len(self.earlier) <= 1 and not self.later:
            return None
        earlier = self.earlier[-max(2 * len(self.earlier) // 3, 1) :]
        return self._replace(earlier=earlier, later=self.later[: 2 * len(self.later) // 3])


def whole_case(window: Window[Any], position: int, back: int) -> Case:
    """The paper's: `back` messages, and the rest of each dialogue that they are in (§3.2.2)."""
    earlier = _earlier(window, position)
    threads = {each.thread for each in earlier[-back:]}
    return _case(window, position, (each for each in earlier if each.thread in threads))


def likely_case(window: Window[Any], position: int, doubted: Verdict) -> Case:
    """Of each dialogue that the first model finds likely: its start, end and candidates."""
    odds = thread_odds(window, position, doubted)
    odds.pop(None, None)
    earlier = _earlier(window, position)
    shown = {
        d for d, p in zip(doubted.distances, doubted.probabilities, strict=True) if p >= _HOPELESS
    }
    ranked = sorted(odds.items(), key=lambda each: -each[1])[:_DIALOGUES]
    likely = {thread for thread, p in ranked if p >= min(_HOPELESS, ranked[0][1])}
    for thread in likely:
        distances = [each.distance for each in earlier if each.thread == thread]
        shown.update(distances[:1], distances[-_TAIL:])
    return _case(
        window, position, (e for e in earlier if e.thread in likely and e.distance in shown)
    )


def thread_odds(window: Window[Any], position: int, verdict: Verdict) -> dict[str | None, float]:
    """The probability of each thread, with None for a new one."""
    odds: dict[str | None, float] = defaultdict(float)
    for distance, probability in zip(verdict.distances, verdict.probabilities, strict=True):
        odds[window[position - distance].thread if distance else None] += probability
    return odds


def _earlier(window: Window[Any], position: int) -> list[Earlier]:
    places = range(max(position - REACH, window.start), position)
    return [Earlier(window[at].message, window[at].thread, position - at) for at in places]


def _case(window: Window[Any], position: int, earlier: Iterable[Earlier]) -> Case:
    later = [window[at].message for at in range(position + 1, window.end)]
    return Case(list(earlier), window[position].message, later)
