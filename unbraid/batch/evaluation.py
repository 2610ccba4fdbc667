"""Scoring a model on labelled logs, through the same streaming core that serves it."""

from collections.abc import Iterable, Iterator
from typing import Any

from unbraid.batch.metrics import score
from unbraid.connectors.logs.annotations import LabelledLog, Link
from unbraid.core.channel import Channel
from unbraid.core.deadline import Deadline
from unbraid.core.message import Assignment, Message
from unbraid.core.scorer import Scorer, decide


def stream(
    messages: Iterable[Message], scorer: Scorer[Any], deadline: Deadline
) -> Iterator[Assignment]:
    """Every assignment that one channel's messages give rise to, final or not."""
    channel = Channel(scorer, deadline)
    for message in messages:
        yield from decide(channel.receive(message), scorer)
    yield from decide(channel.finish(), scorer)


def link_of(assignment: Assignment) -> Link:
    child = int(assignment.message.id)
    return child if assignment.parent is None else int(assignment.parent), child


def evaluate(
    logs: Iterable[LabelledLog], scorer: Scorer[Any], deadline: Deadline
) -> dict[str, float]:
    gold, predicted = {}, {}
    for log in logs:
        gold[log.name] = log.links
        assignments = stream(log.messages, scorer, deadline)
        predicted[log.name] = {link_of(each) for each in assignments if each.final}
    return score(gold, predicted)
