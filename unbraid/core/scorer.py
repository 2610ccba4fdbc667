"""The interface between the core and a model.

The core never calls a scorer. Its methods are generators, which yield a `ScoreRequest` and pause
until they are sent the predictions, so the caller decides how long an answer may take. A paused
channel takes no messages, so a late answer is based on the same window as a prompt one.
"""

import math
from collections.abc import Generator, Sequence
from concurrent.futures import Future
from copy import copy
from typing import Any, Generic, cast

from msgspec import Struct

from unbraid.core.deadline import Deadline
from unbraid.core.message import Assignment
from unbraid.core.window import ScorerState, StateT, Window

#: The value of `decided_by` when the default model has decided in a slow scorer's place.
FALLBACK = "fallback"


class Prediction(Struct, frozen=True, gc=False):
    """The probability of each candidate parent of one message."""

    #: How far back each candidate is. 0 is the message itself, which then starts a thread.
    distances: Sequence[int]
    probabilities: Sequence[float]
    decided_by: str
    #: A scorer may name the thread: one in the window, or the message's own id for a new one.
    #: The probabilities then only choose the parent within that thread.
    thread: str | None = None
    #: An explanation in words, from a scorer that gives one.
    reason: str | None = None


class ScoreRequest(Struct, Generic[StateT], gc=False):
    """Asks which earlier message each of these positions in the window answers."""

    window: Window[StateT]
    positions: Sequence[int]
    #: For a review, the prediction that each position would be settled with. Otherwise empty.
    to_review: Sequence[Prediction] = ()

    def with_state(self, state: ScorerState) -> "ScoreRequest[Any]":
        """Copy the request, for a scorer that works inside another and has its own state."""
        window: Window[Any] = copy(self.window)
        window.state = state
        return ScoreRequest(window, self.positions, self.to_review)


#: One call to the decoder. It yields requests, and returns the assignments that it changed.
Steps = Generator[ScoreRequest[StateT], Sequence[Prediction], list[Assignment]]


class Scorer(Generic[StateT]):
    """A model. A subclass needs only `score`, and overrides the attributes that do not suit it.

    A prediction must depend only on the window, and not on the link that is being asked for.
    Otherwise a channel that is rebuilt after a restart would get other links.
    """

    #: The look-ahead and the wait that apply unless the user sets others.
    deadline = Deadline(lookahead=0, max_wait=0)
    #: How many messages back a parent can be.
    reach = 255
    #: How many messages back the scorer reads `window[position]`. With its own state, it may be 0.
    nodes_back = 255
    #: How many earlier messages can affect a prediction, and so are read to rebuild a channel.
    history = 255
    #: Whether a prediction can change when another link is settled with the parent it already had.
    sees_settling = False
    #: A link with less confidence than this is requested again, for review, before it is settled.
    review_below = 0.0
    #: A first link with this much confidence is settled at once, unless it is to be reviewed.
    sure_from = math.inf

    def new_state(self, size: int) -> StateT:
        """Make the scorer's state for one channel, whose window holds `size` messages."""
        return cast("StateT", ScorerState())

    def score(self, request: ScoreRequest[StateT]) -> list[Prediction]:
        """Return one prediction for each of the request's positions."""
        raise NotImplementedError


class SlowScorer(Scorer[StateT]):
    """A scorer that answers some requests later, through `ask`, and the rest through `score`."""

    #: The model that links messages while their channel waits for an answer.
    quick: Scorer[Any]
    #: How many seconds the daemon waits for an answer, unless the user sets another limit.
    timeout: float

    def is_slow(self, request: ScoreRequest[StateT]) -> bool:
        raise NotImplementedError

    def ask(self, request: ScoreRequest[StateT]) -> Future[list[Prediction]]:
        """Copy what is needed from the window and return. The future may raise NoAnswerError."""
        raise NotImplementedError

    def fall_back(self, request: ScoreRequest[StateT]) -> list[Prediction]:
        """Return the quick model's predictions, marked as decided by FALLBACK."""
        raise NotImplementedError
