"""Fine-tunes the default model's ranker on a channel's own stated replies and corrections.

A stated reply never starts a thread, and a model that learnt this would start none. So such a label
only teaches which parent is right, and a second loss keeps the odds of a new thread from moving.
"""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from unbraid.core.errors import InputError
from unbraid.core.message import Message
from unbraid.evaluation.partial_labels import PartlyLabelledLog
from unbraid.scoring.default.model import DefaultModel
from unbraid.scoring.default.weights import Weights
from unbraid.training.examples import Example, RankerInputs, record
from unbraid.training.fit import MASKED, SAMPLE, Learner, collate

MIN_LABELS = 20
HELD_OUT = 0.25
#: Training uses at most this many of the latest labels, and as many other messages.
_MAX_LABELS = 50_000
#: A log is recorded this many messages at a time, since each message's record is about 10 kB.
_CHUNK = 10_000
_BATCH = 32


@dataclass(frozen=True)
class Adaptation:
    seed: int = 0
    epochs: int = 8
    learning_rate: float = 3e-4


class _LabelledExample(NamedTuple):
    example: Example
    could_start: bool


def split(
    logs: Sequence[PartlyLabelledLog],
) -> tuple[list[PartlyLabelledLog], list[PartlyLabelledLog]]:
    """Split by time into training and held-out logs. The held-out logs keep all their context."""
    order = sorted((log.messages[at].time, at) for log in logs for at in log.labels)
    if len(order) < MIN_LABELS:
        raise InputError(f"adapting needs {MIN_LABELS} labels, and the data has {len(order)}")
    cut = order[round(len(order) * (1 - HELD_OUT))]
    earlier, later = [], []
    for log in logs:
        held = {at: label for at, label in log.labels.items() if (log.messages[at].time, at) >= cut}
        end = min(held, default=len(log.messages))
        learnt = {at: label for at, label in log.labels.items() if at < end}
        earlier += [PartlyLabelledLog(log.name, log.messages[:end], learnt)] * bool(learnt)
        later += [replace(log, labels=held)] * bool(held)
    return earlier, later


def adapt(
    base: Weights,
    logs: Sequence[PartlyLabelledLog],
    recipe: Adaptation,
    after_epoch: Callable[[], None] = lambda: None,
) -> Weights:
    torch.set_num_threads(1)
    torch.manual_seed(recipe.seed)
    random = Random(recipe.seed)
    labelled, others = _gather(base, logs, random)
    if not labelled:
        raise InputError("no label is near enough to its parent to be learnt from")
    sample = [*(item.example for item in labelled), *others][:SAMPLE]
    frozen, tuned = (Learner.of(base.ranker, sample) for _ in range(2))
    optimiser = torch.optim.Adam(tuned.parameters(), recipe.learning_rate)
    steps = recipe.epochs * math.ceil(len(labelled) / _BATCH)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1.0, 0.0, steps)
    for _ in range(recipe.epochs):
        random.shuffle(labelled)
        for start in range(0, len(labelled), _BATCH):
            loss = _label_loss(tuned, labelled[start : start + _BATCH])
            if others:
                loss = loss + _drift(tuned, frozen, random.choices(others, k=2 * _BATCH))
            optimiser.zero_grad()
            torch.autograd.backward(loss)
            optimiser.step()
            schedule.step()
        after_epoch()
    about = {"adapted_from": base.about, "labels": len(labelled), "seed": recipe.seed}
    return replace(base, ranker=tuned.export(), about=about)


def _gather(
    base: Weights, logs: Sequence[PartlyLabelledLog], random: Random
) -> tuple[list[_LabelledExample], list[Example]]:
    labelled: deque[_LabelledExample] = deque(maxlen=_MAX_LABELS)
    others: list[Example] = []
    offered = 0
    for log in logs:
        for position, inputs in _recorded(log.messages, base):
            label = log.labels.get(position)
            right = np.isin(position - inputs.distances, list(label.right) if label else [])
            features = inputs.features(-1).astype(np.float16)
            example = Example(inputs.traits.copy(), features, right, right)
            if label and right.any():
                labelled.append(_LabelledExample(example, label.could_start))
            if len(inputs.distances) > 1 and not (label and label.could_start):
                offered += 1  # reservoir sampling
                if offered <= _MAX_LABELS:
                    others.append(example)
                elif (slot := random.randrange(offered)) < _MAX_LABELS:
                    others[slot] = example
    return list(labelled), others


def _recorded(messages: Sequence[Message], weights: Weights) -> Iterator[tuple[int, RankerInputs]]:
    """Yield the ranker's inputs by position. Each chunk is run with its context on both sides."""
    for start in range(0, len(messages), _CHUNK):
        first, end = max(start - DefaultModel.history, 0), start + _CHUNK
        chunk = messages[first : end + weights.deadline.lookahead]
        for place, inputs in record(chunk, weights, weights.deadline).items():
            if start <= first + place < end:
                yield first + place, inputs


def _label_loss(tuned: Learner, labelled: list[_LabelledExample]) -> Tensor:
    batch = collate([item.example for item in labelled])
    barred = torch.zeros_like(batch.present)
    barred[:, 0] = torch.tensor([not item.could_start for item in labelled])
    scores: Tensor = tuned(batch).masked_fill(barred, MASKED)
    return -scores.log_softmax(dim=1).masked_fill(~batch.is_parent, MASKED).logsumexp(dim=1).mean()


def _drift(tuned: Learner, frozen: Learner, examples: list[Example]) -> Tensor:
    """Return a loss for how far the probability of a new thread has moved from the base model's."""
    batch = collate(examples)
    with torch.no_grad():
        before = frozen(batch).softmax(dim=1)[:, 0]
    scores = tuned(batch)
    log_odds = scores[:, 0] - scores[:, 1:].logsumexp(dim=1)
    return functional.binary_cross_entropy_with_logits(log_odds, before)
