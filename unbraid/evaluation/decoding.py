"""Runs a model over labelled logs, through the same engine that serves it."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from typing import Any, NamedTuple

from msgspec.structs import replace

from unbraid.core.deadline import Deadline
from unbraid.core.message import Assignment
from unbraid.core.scorer import Prediction, Scorer
from unbraid.core.window import Node
from unbraid.evaluation.metrics import score
from unbraid.formats.labels.labelled import LabelledLog, Link
from unbraid.runtime.engine import Engine
from unbraid.runtime.times import TimeCheck
from unbraid.scoring.cascade import Cascade


class Decision(NamedTuple):
    """A link as it was when it was settled."""

    link: Link
    confidence: float
    decided_by: str
    #: The entropy of its candidates' probabilities, in nats.
    entropy: float
    #: 1 for the first link that is settled after a message arrives, 2 for the next, and so on.
    step: int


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
    """Return each log's links, in the order in which they were settled.

    With a `lead_in`, review starts only that many messages before a log's first labelled one.
    """
    decisions: dict[str, list[Decision]] = {log.name: [] for log in logs}

    def on_settle(node: Node, prediction: Prediction, step: int) -> None:
        entropy = -sum(odds * math.log(odds) for odds in prediction.probabilities if odds > 0)
        decision = Decision(link_of(node), node.confidence, node.decided_by, entropy, step)
        decisions[node.message.origin].append(decision)
        on_message()

    if lead_in is not None and isinstance(scorer, Cascade):
        starts = {log.name: min(child for _, child in log.links) - lead_in for log in logs}
        scorer = scorer.reviewing_only(lambda message: int(message.id) >= starts[message.origin])
    with closing(Engine(scorer, deadline, on_settle=on_settle)) as engine:
        for log in logs:  # Logs can share a channel's name, so each is made an origin of its own.
            messages = (replace(each, origin=log.name, channel="") for each in log.messages)
            engine.add(TimeCheck(log.name).correct(messages))
            engine.finish()
        engine.drain()
    return decisions


def links_of(decisions: Mapping[str, list[Decision]]) -> dict[str, set[Link]]:
    return {name: {each.link for each in made} for name, made in decisions.items()}


def evaluate(
    logs: Sequence[LabelledLog], scorer: Scorer[Any], deadline: Deadline
) -> dict[str, float]:
    return score(logs, links_of(decode(logs, scorer, deadline)))
