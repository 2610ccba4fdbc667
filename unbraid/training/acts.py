"""Trains the network of `scoring.default.acts`, which predicts a message's dialogue acts."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from unbraid.core.buffer import Array
from unbraid.scoring.default.rows import RowReader
from unbraid.scoring.default.scales import MAX_DISTANCE, names
from unbraid.scoring.default.traits import ACTS, OF_TEXT, TRAITS
from unbraid.training.chat import Chat
from unbraid.training.fit import StandardisedLinear

_WIDTH, _EPOCHS, _BATCH = 64, 6, 256
_LEARNING_RATE, _DECAY, _DROPOUT = 4e-3, 0.2, 0.2
_IS_OF_TEXT = np.isin(names(TRAITS), OF_TEXT.split())


def fit_acts(chats: Sequence[Chat], lexicon: Array) -> dict[str, Array]:
    """Return the trained network's tensors. `lexicon` holds the word vectors that it reads."""
    examples = [each for chat in chats for each in _examples(chat, lexicon)]
    if not examples:
        return {}
    inputs, targets = (torch.from_numpy(np.stack(each)) for each in zip(*examples, strict=True))
    first, output = StandardisedLinear(inputs.shape[1], _WIDTH), nn.Linear(_WIDTH, len(ACTS))
    first.fit(inputs)
    network = nn.Sequential(first, nn.ReLU(), nn.Dropout(_DROPOUT), output)
    optimiser = torch.optim.AdamW(network.parameters(), _LEARNING_RATE, weight_decay=_DECAY)
    steps = _EPOCHS * math.ceil(len(inputs) / _BATCH)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1.0, 0.0, steps)
    for _ in range(_EPOCHS):
        for batch in torch.split(torch.randperm(len(inputs)), _BATCH):
            optimiser.zero_grad()
            torch.autograd.backward(_loss(network(inputs[batch]), targets[batch]))
            optimiser.step()
            schedule.step()
    weights, bias = first.export()
    child, fixed = np.split(weights, [len(_IS_OF_TEXT)])
    return {
        "child": child * _IS_OF_TEXT[:, None],
        "fixed": fixed,
        "first_bias": bias,
        "output": output.weight.detach().numpy().T,
        "output_bias": output.bias.detach().numpy(),
    }


def _loss(scores: Tensor, targets: Tensor) -> Tensor:
    known = ~targets.isnan()
    losses = functional.binary_cross_entropy_with_logits(scores, targets.nan_to_num(), known)
    return losses * len(ACTS)


def _examples(chat: Chat, lexicon: Array) -> Iterator[tuple[Array, Array]]:
    reader = RowReader(lexicon, MAX_DISTANCE + 1)
    for item, acts in zip(chat, acts_of(chat), strict=True):
        traits, vectors = reader.read_for_acts(item.message)
        if acts:
            targets = np.array([acts[name] for name in ACTS], np.float32)  # None becomes NaN
            yield np.concatenate([traits[0] * _IS_OF_TEXT, vectors[0]]), targets


def acts_of(chat: Chat) -> Iterator[dict[str, bool | None]]:
    """Yield each message's acts by its labels: None for an unknown act, and {} with no labels."""
    by_id, answered_by = {item.message.id: item for item in chat}, defaultdict(set)
    for item in chat:
        for parent in item.parents - {item.message.id}:
            answered_by[parent].add(item.message.speaker)
    for item in chat:
        speaker, starts = item.message.speaker, item.message.id in item.parents
        if not item.parents or item.message.kind == "system":
            yield {}
            continue
        parents = [by_id[each] for each in item.parents if each in by_id and not starts]
        others = [parent for parent in parents if parent.message.speaker != speaker]
        later = answered_by[item.message.id]
        answers = any(parent.is_question for parent in others)
        yield {
            "reads_as_start": starts,
            "reads_as_question": item.is_question,
            "question_if_start": item.is_question if starts else None,
            "reads_as_answer": None if item.is_question is None else answers,
            "reads_as_reply": bool(others),
            "reads_as_continuation": len(others) < len(parents),
            "reads_as_last": not (starts or later),
            "draws_reply": bool(later - {speaker}),
            "draws_continuation": speaker in later,
        }
