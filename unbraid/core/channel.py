"""One channel's easy-first decoder. These are the rules that it enforces:

Deadline. A message gets a provisional link at once. It falls due when ω more messages have
arrived or `max_wait` seconds have passed, and its link is then final.

Easy-first. When a message falls due, settle the most confident waiting message, score again
those that this affects, and repeat until the due one is settled. DiHRL's Algorithm 1 can put
off a hard message for ever; the deadline is what makes it a stream.

Review. A link that is in doubt gets one second opinion, just before it is settled.

Time. The clock is the messages' own time, and never runs back. What a newcomer's time makes due
is decided without seeing it, so a replay decides as the live channel did.

Stated replies are settled on arrival, however far back they point.

Rebuilding. All state follows from the latest assignments: see `restore`.
"""

import math
from collections.abc import Callable, Generator, Sequence
from typing import Generic, cast

from unbraid.core.choice import Choice, choose
from unbraid.core.deadline import Deadline
from unbraid.core.graph import ReplyGraph
from unbraid.core.message import PLATFORM, Assignment, Message, Stage
from unbraid.core.scorer import Question, Scorer, Steps, Verdict
from unbraid.core.window import Node, NotesT, Window

_Asking = Generator[Question[NotesT], Sequence[Verdict], None]


class Channel(Generic[NotesT]):
    """Run each call's steps to their end before making the next. Each message comes once."""

    def __init__(
        self,
        scorer: Scorer[NotesT],
        deadline: Deadline,
        on_settle: Callable[[Node, Verdict], None] | None = None,
    ) -> None:
        size = scorer.reach + deadline.lookahead + 1
        self._graph = ReplyGraph(Window(size, scorer.reach, scorer.new_notes(size)))
        self._deadline = deadline
        self._sees_settling = scorer.sees_settling
        self._review_below = scorer.review_below
        self._on_settle = on_settle
        self._clock = -math.inf
        self._choices: dict[Node, Choice] = {}  # those that scoring again would only repeat

    @property
    def patience(self) -> float | None:
        """The seconds of silence after which a message falls due; None if none is waiting."""
        waiting = self._graph.waiting
        return self._deadline.max_wait - (self._clock - waiting[0].clock) if waiting else None

    def receive(self, message: Message, parent_thread: str | None = None) -> Steps[NotesT]:
        """Link a new message, and finalise what it makes due.

        `parent_thread` is the stored thread of `message.reply_to`, if the driver knows of one.
        It is used when that parent has left the window.
        """
        stated = None if message.reply_to == message.id else message.reply_to
        above = self._graph.find(stated)
        self._clock = max(self._clock, message.time.timestamp())
        yield from self._finalise_due(self._clock)

        self._choices.clear()
        if stated is None and not message.in_thread:
            node = Node(message, self._clock, message.id)
            self._graph.add(node)
            yield from self._score([node])
            self._link(node, self._choices[node], Stage.PROVISIONAL)
        else:
            thread = above.thread if above else parent_thread or stated or message.id
            self._graph.add(
                Node(
                    message, self._clock, thread, stated, 1.0, PLATFORM, Stage.SETTLED, None, above
                )
            )
        yield from self._finalise_due(self._clock)
        return self._graph.take_changes()

    def expire(self, silence: float) -> Steps[NotesT]:
        """Finalise what is due once nothing has been said for `silence` seconds."""
        yield from self._finalise_due(self._clock + silence)
        return self._graph.take_changes()

    def finish(self) -> Steps[NotesT]:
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
            above=self._graph.find(stored.parent),
            reason=stored.reason,
        )
        self._clock = max(self._clock, stored.clock)
        self._graph.add(node)
        if stored.final:
            self._graph.finalise_oldest()
        self._graph.take_changes()

    def _finalise_due(self, now: float) -> _Asking[NotesT]:
        waiting, deadline = self._graph.waiting, self._deadline
        while waiting and (
            len(waiting) > deadline.lookahead or now - waiting[0].clock >= deadline.max_wait
        ):
            while waiting[0].stage is Stage.PROVISIONAL:
                yield from self._settle_easiest()
            self._graph.finalise_oldest()

    def _settle_easiest(self) -> _Asking[NotesT]:
        unsettled = [node for node in self._graph.waiting if node.stage is Stage.PROVISIONAL]
        if not self._deadline.easy_first:
            del unsettled[1:]
        if stale := [node for node in unsettled if node not in self._choices]:
            yield from self._score(stale)
        easiest = max(unsettled, key=lambda node: self._choices[node].confidence)
        if self._choices[easiest].confidence < self._review_below:
            yield from self._score([easiest], self._choices[easiest].verdict)
        choice, guess = self._choices.pop(easiest), easiest.parent
        self._link(easiest, choice, Stage.SETTLED)
        if self._on_settle:
            self._on_settle(easiest, choice.verdict)
        if self._sees_settling or easiest.parent != guess:
            self._choices.clear()

    def _score(self, nodes: list[Node], doubted: Verdict | None = None) -> _Asking[NotesT]:
        window = self._graph.window
        positions = cast("list[int]", [node.position for node in nodes])
        verdicts = yield Question(window, positions, doubted)
        for node, position, verdict in zip(nodes, positions, verdicts, strict=True):
            self._choices[node] = choose(window, position, verdict)

    def _link(self, node: Node, choice: Choice, stage: Stage) -> None:
        node.confidence, node.decided_by = choice.confidence, choice.verdict.decided_by
        node.stage, node.reason = stage, choice.verdict.reason
        self._graph.link(node, choice.parent)
