"""Fine-tuning the default model's ranker on a channel's own marks.

Marked replies never start a thread, and a model that learnt that would start none. So a mark only
says which parent, given that there is one; and the odds of a new thread are held where they were.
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
from unbraid.evaluation.marks import MarkedLog
from unbraid.scoring.default.model import DefaultModel
from unbraid.scoring.default.weights import Weights
from unbraid.training.examples import Example, Seen, record
from unbraid.training.fit import NEVER, SAMPLE, Learner, collate

MIN_MARKS = 20
HELD_OUT = 0.25
#: The latest so many marks are learnt from, with as many unmarked messages.
_MAX_MARKS = 50_000
#: A log is recorded so many messages at a time, since the record of each is some 10 kB.
_STRETCH = 10_000
_BATCH = 32


@dataclass(frozen=True)
class Adaptation:
    seed: int = 0
    epochs: int = 8
    learning_rate: float = 3e-4


class _Lesson(NamedTuple):
    example: Example
    could_start: bool


def split(logs: Sequence[MarkedLog]) -> tuple[list[MarkedLog], list[MarkedLog]]:
    """By time: to learn from, and to be scored on. The second keeps the first as its context."""
    order = sorted((log.messages[at].time, at) for log in logs for at in log.marks)
    if len(order) < MIN_MARKS:
        raise InputError(f"adapting needs {MIN_MARKS} labels, and the data has {len(order)}")
    cut = order[round(len(order) * (1 - HELD_OUT))]
    earlier, later = [], []
    for log in logs:
        held = {at: mark for at, mark in log.marks.items() if (log.messages[at].time, at) >= cut}
        end = min(held, default=len(log.messages))
        learnt = {at: mark for at, mark in log.marks.items() if at < end}
        earlier += [MarkedLog(log.name, log.messages[:end], learnt)] * bool(learnt)
        later += [replace(log, marks=held)] * bool(held)
    return earlier, later


def adapt(
    base: Weights,
    logs: Sequence[MarkedLog],
    recipe: Adaptation,
    after_epoch: Callable[[], None] = lambda: None,
) -> Weights:
    torch.set_num_threads(1)
    torch.manual_seed(recipe.seed)
    random = Random(recipe.seed)
    lessons, unmarked = _gather(base, logs, random)
    if not lessons:
        raise InputError("no label is near enough to its parent to be learnt from")
    sample = [*(lesson.example for lesson in lessons), *unmarked][:SAMPLE]
    frozen, student = (Learner.of(base.ranker, sample) for _ in range(2))
    optimiser = torch.optim.Adam(student.parameters(), recipe.learning_rate)
    steps = recipe.epochs * math.ceil(len(lessons) / _BATCH)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1.0, 0.0, steps)
    for _ in range(recipe.epochs):
        random.shuffle(lessons)
        for start in range(0, len(lessons), _BATCH):
            loss = _mark_loss(student, lessons[start : start + _BATCH])
            if unmarked:
                loss = loss + _drift(student, frozen, random.choices(unmarked, k=2 * _BATCH))
            optimiser.zero_grad()
            torch.autograd.backward(loss)
            optimiser.step()
            schedule.step()
        after_epoch()
    about = {"adapted_from": base.about, "labels": len(lessons), "seed": recipe.seed}
    return replace(base, ranker=student.export(), about=about)


def _gather(
    base: Weights, logs: Sequence[MarkedLog], random: Random
) -> tuple[list[_Lesson], list[Example]]:
    lessons: deque[_Lesson] = deque(maxlen=_MAX_MARKS)
    unmarked: list[Example] = []
    offered = 0
    for log in logs:
        for position, seen in _recorded(log.messages, base):
            mark = log.marks.get(position)
            right = np.isin(position - seen.distances, list(mark.right) if mark else [])
            features = seen.features(-1).astype(np.float16)
            example = Example(seen.traits.copy(), features, right, right)
            if mark and right.any():
                lessons.append(_Lesson(example, mark.could_start))
            if len(seen.distances) > 1 and not (mark and mark.could_start):
                offered += 1  # reservoir sampling
                if offered <= _MAX_MARKS:
                    unmarked.append(example)
                elif (slot := random.randrange(offered)) < _MAX_MARKS:
                    unmarked[slot] = example
    return list(lessons), unmarked


def _recorded(messages: Sequence[Message], weights: Weights) -> Iterator[tuple[int, Seen]]:
    """By position. Each stretch is run with the messages on either side that bear on it."""
    for start in range(0, len(messages), _STRETCH):
        first, end = max(start - DefaultModel.history, 0), start + _STRETCH
        stretch = messages[first : end + weights.deadline.lookahead]
        for place, seen in record(stretch, weights, weights.deadline).items():
            if start <= first + place < end:
                yield first + place, seen


def _mark_loss(student: Learner, lessons: list[_Lesson]) -> Tensor:
    batch = collate([lesson.example for lesson in lessons])
    barred = torch.zeros_like(batch.present)
    barred[:, 0] = torch.tensor([not lesson.could_start for lesson in lessons])
    scores: Tensor = student(batch).masked_fill(barred, NEVER)
    return -scores.log_softmax(dim=1).masked_fill(~batch.is_parent, NEVER).logsumexp(dim=1).mean()


def _drift(student: Learner, frozen: Learner, examples: list[Example]) -> Tensor:
    """Of the odds that each message starts a thread."""
    batch = collate(examples)
    with torch.no_grad():
        before = frozen(batch).softmax(dim=1)[:, 0]
    scores = student(batch)
    log_odds = scores[:, 0] - scores[:, 1:].logsumexp(dim=1)
    return functional.binary_cross_entropy_with_logits(log_odds, before)
