"""Scoring a model on labelled logs, through the same streaming core that serves it."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from itertools import count, islice
from typing import Any, NamedTuple

from unbraid.batch.metrics import score
from unbraid.connectors.logs.labelled import LabelledLog, Link
from unbraid.core.channel import Channel
from unbraid.core.deadline import Deadline
from unbraid.core.message import Assignment, Message
from unbraid.core.scorer import Question, Scorer, SlowScorer, Verdict, decide
from unbraid.core.window import Node
from unbraid.driving.lanes import ABREAST, Job, Lanes

_IN_STEP = 16


class Decision(NamedTuple):
    """A link as it was settled."""

    link: Link
    confidence: float
    decided_by: str
    #: Of its candidates' probabilities, in nats.
    entropy: float
    #: 1 for the first link settled after a message arrives, 2 for the next, and so on.
    step: int


def stream(
    messages: Iterable[Message], scorer: Scorer[Any], deadline: Deadline
) -> Iterator[Assignment]:
    """Every assignment that one channel's messages give rise to, final or not."""
    channel = Channel(scorer, deadline)
    for message in messages:
        yield from decide(channel.receive(message), scorer)
    yield from decide(channel.finish(), scorer)


def link_of(assignment: Assignment | Node) -> Link:
    child = int(assignment.message.id)
    return child if assignment.parent is None else int(assignment.parent), child


def decode(
    logs: Sequence[LabelledLog],
    scorer: Scorer[Any],
    deadline: Deadline,
    on_message: Callable[[], None] = lambda: None,
    lead_in: int | None = None,
) -> dict[str, list[Decision]]:
    """For each log, its links in the order in which they were settled.

    With a `lead_in`, review starts only so many messages before the first that is labelled.
    """
    decisions: dict[str, list[Decision]] = {log.name: [] for log in logs}
    to_come = (_decoding(log, scorer, deadline, decisions[log.name], on_message) for log in logs)
    if lead_in is not None:
        starts = (min(child for _, child in log.links) - lead_in for log in logs)
        to_come = (_reviewed_from(*each) for each in zip(starts, to_come, strict=True))
    if isinstance(scorer, SlowScorer):
        _run_in_lanes(to_come, scorer)
    else:
        _run_in_step(to_come, scorer)
    return decisions


def links_of(decisions: Mapping[str, list[Decision]]) -> dict[str, set[Link]]:
    return {name: {each.link for each in made} for name, made in decisions.items()}


def evaluate(
    logs: Sequence[LabelledLog], scorer: Scorer[Any], deadline: Deadline
) -> dict[str, float]:
    return score(logs, links_of(decode(logs, scorer, deadline)))


def _run_in_lanes(to_come: Iterator[Job], scorer: SlowScorer[Any]) -> None:
    with closing(Lanes[Job](scorer)) as lanes:
        while True:
            while len(lanes) < ABREAST and (job := next(to_come, None)):
                lanes.add(job, job)
            if not lanes:
                return
            lanes.wait()
            lanes.advance()


def _run_in_step(to_come: Iterator[Job], scorer: Scorer[Any]) -> None:
    """So that a network scores several logs' questions in one batch."""
    asking: dict[Job, Question[Any]] = {}
    while asking := asking | {job: next(job) for job in islice(to_come, _IN_STEP - len(asking))}:
        for job, verdicts in zip(list(asking), scorer.score([*asking.values()]), strict=True):
            try:
                asking[job] = job.send(verdicts)
            except StopIteration:
                del asking[job]


def _reviewed_from(start: int, job: Job) -> Job:
    with suppress(StopIteration):
        question = next(job)
        while True:
            number = int(question.window[question.positions[-1]].message.id)
            spared = question.doubted if number < start else None
            question = job.send(spared or (yield question))


def _decoding(
    log: LabelledLog,
    scorer: Scorer[Any],
    deadline: Deadline,
    decisions: list[Decision],
    on_message: Callable[[], None],
) -> Job:
    def note(node: Node, verdict: Verdict) -> None:
        entropy = -sum(odds * math.log(odds) for odds in verdict.probabilities if odds > 0)
        decision = Decision(link_of(node), node.confidence, node.decided_by, entropy, next(steps))
        decisions.append(decision)

    channel = Channel(scorer, deadline, note)
    for message in log.messages:
        steps = count(1)
        yield from channel.receive(message)
        on_message()
    steps = count(1)
    yield from channel.finish()
