"""One channel's easy-first decoder. These are the rules that it enforces:

Deadline. A message gets a provisional link at once. It falls due when ω more messages have
arrived or `max_wait` seconds have passed, and its link is then final.

Easy-first. When a message falls due, settle the most confident waiting message, score again
those that this affects, and repeat until the due one is settled. DiHRL's Algorithm 1 can put
off a hard message for ever; the deadline is what makes it a stream. A link that the scorer
is sure of from the first is the easiest of all, and is settled without waiting for its turn.

Review. A link that is in doubt gets one second opinion, just before it is settled. Where the
deadline has a `stretch`, that many links are settled together, after one review of them all.

Time. The clock is the messages' own time, and never runs back. What a newcomer's time makes due
is decided without seeing it, so a replay decides as the live channel did.

Stated replies are settled on arrival, however far back they point.

Rebuilding. All state follows from the latest assignments: see `restore`.
"""

import math
from collections.abc import Callable, Generator, Iterable, Sequence
from typing import Any, Generic

from unbraid.core.choice import Choice, choose
from unbraid.core.deadline import Deadline
from unbraid.core.graph import ReplyGraph
from unbraid.core.message import PLATFORM, Assignment, Message, Stage
from unbraid.core.scorer import Prediction, Scorer, ScoreRequest, Steps
from unbraid.core.window import PROVISIONAL, SETTLED, Node, StateT, Window

_Asking = Generator[ScoreRequest[StateT], Sequence[Prediction], None]
#: Called with each link as it is settled, and with its number among those since the last arrival.
OnSettle = Callable[[Node, Prediction, int], None]


class Channel(Generic[StateT]):
    """Run each call's steps to their end before making the next. Each message comes once."""

    def __init__(
        self,
        scorer: Scorer[StateT],
        deadline: Deadline,
        on_settle: OnSettle | None = None,
    ) -> None:
        state = scorer.new_state(scorer.reach + deadline.lookahead + 1)
        self._graph = ReplyGraph(Window(scorer.reach, scorer.rereads, deadline.lookahead, state))
        self._deadline = deadline
        self._sees_settling = scorer.sees_settling
        self._review_below = scorer.review_below
        sure_from = max(scorer.sure_from, scorer.review_below)
        self._sure_from = sure_from if deadline.easy_first else math.inf
        self._on_settle = on_settle
        self._clock = -math.inf
        self._step = 0
        self._choices: dict[Node, Choice] = {}  # those that scoring again would only repeat

    @property
    def due_in(self) -> float | None:
        """The seconds of silence after which a message falls due; None if none is waiting."""
        waiting = self._graph.waiting
        return self._deadline.max_wait - (self._clock - waiting[0].clock) if waiting else None

    def preprocess(self, messages: Iterable[Message]) -> None:
        """Say which messages `receive` will be given next. It changes no link, but saves time."""
        self._graph.window.state.preprocess(each for each in messages if not each.in_thread)

    def receive(self, message: Message, parent_thread: str | None = None) -> Steps[StateT]:
        """Link a new message, and finalise what it makes due.

        `parent_thread` is the stored thread of `message.reply_to`, if the driver knows of one.
        It is used when that parent has left the window.
        """
        graph, stated, self._step = self._graph, _stated_parent(message), 0
        above = None if stated is None else graph.find_waiting(stated)
        self._clock = clock = max(self._clock, message.time.timestamp())
        if self._finalise_settled(clock):
            yield from self._finalise(clock)

        self._choices.clear()
        if stated is None and not message.in_thread:
            graph.add(node := Node(message, clock, message.id))
            window = graph.window
            [prediction] = yield ScoreRequest(window, [window.end - 1])
            choice = choose(window, window.end - 1, prediction)
            if choice.confidence >= self._sure_from:
                self._link(node, choice, SETTLED)
            else:
                self._link(node, choice, PROVISIONAL)
                self._choices[node] = choice
        else:
            graph.add(self._stated(message, above, parent_thread))
        if self._finalise_settled(clock):
            yield from self._finalise(clock)
        return graph.take_changes()

    def expire(self, silence: float) -> Steps[StateT]:
        """Finalise what is due once nothing has been said for `silence` seconds."""
        self._step = 0
        yield from self._finalise(self._clock + silence)
        return self._graph.take_changes()

    def finish(self) -> Steps[StateT]:
        """The input has ended, so everything is due."""
        return self.expire(math.inf)

    def restore(self, stored: Assignment) -> None:
        """Take back one assignment that this channel gave out before. Give them oldest first.

        With those that are not final, and the scorer's `history` of final ones before them
        (not counting talk inside native threads), it goes on as if it had never stopped.
        """
        node = Node(
            stored.message,
            stored.clock,
            stored.thread,
            stored.parent,
            stored.confidence,
            stored.decided_by,
            stored.stage,
            reason=stored.reason,
        )
        self._clock = max(self._clock, stored.clock)
        self._graph.add(node)
        if stored.final:
            self._graph.finalise_oldest()
        self._graph.window.make_room(len(self._graph.waiting))
        self._graph.take_changes()

    def _stated(self, message: Message, above: Node | None, parent_thread: str | None) -> Node:
        window, stated = self._graph.window, _stated_parent(message)
        if above:
            parent_thread = above.thread
        elif stated is not None and (position := window.find(stated)) is not None:
            parent_thread = window.thread_at(position)
        thread = parent_thread or stated or message.id
        return Node(message, self._clock, thread, stated, 1.0, PLATFORM, SETTLED)

    def _finalise_settled(self, now: float) -> bool:
        """Finalise what is due, up to the first that is not settled. Says whether one was met."""
        waiting, deadline = self._graph.waiting, self._deadline
        while waiting and (
            len(waiting) > deadline.lookahead or now - waiting[0].clock >= deadline.max_wait
        ):
            if waiting[0].stage is PROVISIONAL:
                return True
            self._graph.finalise_oldest()
        return False

    def _finalise(self, now: float) -> _Asking[StateT]:
        """Settle the easiest of the waiting messages in turn, until none is due."""
        waiting, choices = self._graph.waiting, self._choices
        while self._finalise_settled(now):
            unsettled = [node for node in waiting if node.stage is PROVISIONAL]
            if not self._deadline.easy_first:
                del unsettled[self._deadline.stretch :]
            if stale := [node for node in unsettled if node not in choices]:
                yield from self._score(stale)
            if self._deadline.stretch > 1:
                yield from self._settle_together(unsettled)
                continue
            unsettled.sort(key=lambda node: -choices[node].confidence)
            for node in unsettled:
                if choices[node].confidence < self._review_below:
                    yield from self._score([node], [choices[node].prediction])
                guess = node.distance
                self._link(node, choices.pop(node), SETTLED)
                if self._sees_settling or node.distance != guess:
                    choices.clear()
                if not choices or node is waiting[0]:
                    break

    def _settle_together(self, nodes: list[Node]) -> _Asking[StateT]:
        choices = self._choices
        if doubtful := [node for node in nodes if choices[node].confidence < self._review_below]:
            yield from self._score(doubtful, [choices[node].prediction for node in doubtful])
        for node in nodes:
            self._link(node, choices[node], SETTLED)
        choices.clear()

    def _score(self, nodes: list[Node], to_review: Sequence[Prediction] = ()) -> _Asking[StateT]:
        window = self._graph.window
        positions: list[Any] = [node.position for node in nodes]
        predictions = yield ScoreRequest(window, positions, to_review)
        for node, position, prediction in zip(nodes, positions, predictions, strict=True):
            self._choices[node] = choose(window, position, prediction)

    def _link(self, node: Node, choice: Choice, stage: Stage) -> None:
        node.confidence, prediction = choice.confidence, choice.prediction
        node.stage, node.decided_by, node.reason = stage, prediction.decided_by, prediction.reason
        self._graph.link(node, choice.distance)
        if self._on_settle and stage is SETTLED:
            self._step += 1
            self._on_settle(node, prediction, self._step)


def _stated_parent(message: Message) -> str | None:
    return None if message.reply_to == message.id else message.reply_to
