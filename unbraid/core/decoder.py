"""One channel's easy-first decoder. These are the rules that it enforces:

Deadline. A message gets a provisional link at once. It falls due when ω more messages have
arrived or `max_wait` seconds have passed, and its link is then final.

Easy-first. When a message falls due, the decoder settles the most confident waiting message,
scores again those that this affects, and repeats until the due one is settled. Without the
deadline, DiHRL's Algorithm 1 could put off a hard message for ever. If the scorer is sure of a
message's first link, that link is settled on arrival.

Review. A low-confidence link is reviewed once, just before it is settled. If the deadline has a
`stretch`, that many links are reviewed in one request and settled together.

Time. The clock is the messages' own time, and never runs back. Links that fall due because of a
new message's time are decided without that message, so a replay decides as the live channel did.

Stated replies are settled on arrival, however far back they point. A reply that arrives before its
parent follows it into its thread. If the reply is final by then, its thread cannot change, so the
parent starts that thread unless it states a parent too. No link may close a loop.

Rebuilding. The decoder's whole state follows from its latest assignments: see `restore`. If
only final ones were stored, it is given the last of their messages again. Those wait and are scored
as they were the first time, but each is settled with the link that it has, and is not reviewed.
"""

import math
from collections.abc import Callable, Generator, Iterable, Sequence
from typing import Any, Generic

from unbraid.core.choice import Choice, choose, choose_start
from unbraid.core.deadline import Deadline
from unbraid.core.graph import ReplyGraph
from unbraid.core.message import PLATFORM, Assignment, ChannelKey, Message, Stage
from unbraid.core.scorer import Prediction, Scorer, ScoreRequest, Steps
from unbraid.core.window import FINAL, PROVISIONAL, SETTLED, Node, StateT, Window

_Requests = Generator[ScoreRequest[StateT], Sequence[Prediction], None]
#: Called as each link is settled, with its rank among those settled since the last arrival.
OnSettle = Callable[[Node, Prediction, int], None]
#: Returns the link that the message with this id must keep, if it has one.
FindKept = Callable[[ChannelKey, str], Assignment | None]


class Decoder(Generic[StateT]):
    """The caller must finish each call's steps before the next call, and give each message once."""

    def __init__(
        self,
        scorer: Scorer[StateT],
        deadline: Deadline,
        on_settle: OnSettle | None = None,
        find_kept: FindKept | None = None,
    ) -> None:
        state = scorer.new_state(scorer.reach + deadline.lookahead + 1)
        self._graph = ReplyGraph(Window(scorer.reach, scorer.nodes_back, deadline.lookahead, state))
        self._deadline = deadline
        self._sees_settling = scorer.sees_settling
        self._review_below = scorer.review_below
        sure_from = max(scorer.sure_from, scorer.review_below)
        self._sure_from = sure_from if deadline.easy_first else math.inf
        self._on_settle, self._find_kept, self._reach = on_settle, find_kept, scorer.reach
        self._clock = -math.inf
        self._step = 0
        self._choices: dict[Node, Choice] = {}  # Cached until the window changes.

    @property
    def due_in(self) -> float | None:
        """The seconds of silence after which a message falls due; None if none is waiting."""
        waiting = self._graph.waiting
        return self._deadline.max_wait - (self._clock - waiting[0].clock) if waiting else None

    def preprocess(self, messages: Iterable[Message]) -> None:
        """Prepare in one batch for the next calls of `receive`. This only saves time."""
        self._graph.window.state.preprocess(each for each in messages if not each.in_thread)

    def receive(self, message: Message, parent_thread: str | None = None) -> Steps[StateT]:
        """Link a new message, and finalise what it makes due.

        `parent_thread` is the stored thread of `message.reply_to`, if the engine knows of one.
        The decoder uses it when that parent has left the window.
        """
        graph, stated, self._step = self._graph, _stated_parent(message), 0
        parent = None if stated is None else graph.find_waiting(stated)
        self._clock = clock = max(self._clock, message.time.timestamp())
        if self._needs_settling(clock):
            yield from self._finalise(clock)

        self._choices.clear()
        is_awaited = graph.is_awaited(message.id)
        if stated is None and not message.in_thread:
            graph.add(node := Node(message, clock, message.id))
            window = graph.window
            [prediction] = yield ScoreRequest(window, [window.end - 1])
            choice = choose(window, window.end - 1, prediction)
            if is_awaited and not graph.can_move(node, choice.distance):
                choice = choose_start(prediction)
            if is_awaited or choice.confidence >= self._sure_from:
                self._link(node, choice, SETTLED)
            else:
                self._link(node, choice, PROVISIONAL)
                self._choices[node] = choice
        else:
            if parent and parent.thread == message.id and parent.stage is not FINAL:
                graph.break_loop(parent)
            graph.add(node := self._stated_node(message, parent, parent_thread))
        if is_awaited:
            graph.join_earlier_replies(node)
        if self._needs_settling(clock):
            yield from self._finalise(clock)
        return graph.take_changes()

    def expire(self, silence: float) -> Steps[StateT]:
        """Finalise what is due once nothing has been said for `silence` seconds."""
        self._step = 0
        yield from self._finalise(self._clock + silence)
        return self._graph.take_changes()

    def finish(self) -> Steps[StateT]:
        """Finalise every link, because the input has ended."""
        return self.expire(math.inf)

    def restore(self, stored: Assignment) -> None:
        """Load one assignment that this channel made earlier. Load the oldest first.

        To continue as if it had never stopped, the channel needs the assignments that are not
        final, and the scorer's `history` of final ones before them (outside native threads).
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
        self._graph.window.reserve(len(self._graph.waiting))
        self._graph.take_changes()

    def _stated_node(self, message: Message, parent: Node | None, thread: str | None) -> Node:
        window, stated = self._graph.window, _stated_parent(message)
        if parent:
            thread = parent.thread
        elif stated is not None and (position := window.find(stated)) is not None:
            thread = window.thread_at(position)
        if thread == message.id:  # Its parent descends from it, by links that are fixed.
            stated = None
        thread = thread or stated or message.id
        return Node(message, self._clock, thread, stated, 1.0, PLATFORM, SETTLED)

    def _needs_settling(self, now: float) -> bool:
        """Finalise the due links that are settled, and say whether an unsettled one is due next."""
        waiting, deadline = self._graph.waiting, self._deadline
        while waiting and (
            len(waiting) > deadline.lookahead or now - waiting[0].clock >= deadline.max_wait
        ):
            if waiting[0].stage is PROVISIONAL:
                return True
            self._graph.finalise_oldest()
        return False

    def _finalise(self, now: float) -> _Requests[StateT]:
        """Settle the most confident waiting message, again and again, until none is due."""
        waiting, choices = self._graph.waiting, self._choices
        while self._needs_settling(now):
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
                if choices[node].confidence < self._review_below and not self._kept(node):
                    yield from self._score([node], [choices[node].prediction])
                old_distance = node.distance
                self._link(node, choices.pop(node), SETTLED)
                if self._sees_settling or node.distance != old_distance:
                    choices.clear()
                if not choices or node is waiting[0]:
                    break

    def _settle_together(self, nodes: list[Node]) -> _Requests[StateT]:
        choices = self._choices
        new = (node for node in nodes if not self._kept(node))
        if unsure := [node for node in new if choices[node].confidence < self._review_below]:
            yield from self._score(unsure, [choices[node].prediction for node in unsure])
        for node in nodes:
            self._link(node, choices[node], SETTLED)
        choices.clear()

    def _score(self, nodes: list[Node], to_review: Sequence[Prediction] = ()) -> _Requests[StateT]:
        window = self._graph.window
        positions: list[Any] = [node.position for node in nodes]
        predictions = yield ScoreRequest(window, positions, to_review)
        for node, position, prediction in zip(nodes, positions, predictions, strict=True):
            self._choices[node] = choose(window, position, prediction)

    def _link(self, node: Node, choice: Choice, stage: Stage) -> None:
        node.confidence, prediction = choice.confidence, choice.prediction
        node.stage, node.decided_by, node.reason = stage, prediction.decided_by, prediction.reason
        if self._find_kept and stage is SETTLED and (kept := self._kept(node)):
            self._graph.link_as(node, kept, self._reach)
        else:
            self._graph.link(node, choice.distance)
        if self._on_settle and stage is SETTLED:
            self._step += 1
            self._on_settle(node, prediction, self._step)

    def _kept(self, node: Node) -> Assignment | None:
        return self._find_kept(node.message.key, node.message.id) if self._find_kept else None


def _stated_parent(message: Message) -> str | None:
    return None if message.reply_to == message.id else message.reply_to
