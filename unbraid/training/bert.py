"""Trains the cross-encoder that `--review bert` uses."""

from collections.abc import Callable, Iterator, Sequence
from random import Random
from typing import Any, NamedTuple

import torch
from pydantic import Field
from torch import Tensor

from unbraid.core.scorer import Prediction
from unbraid.core.window import Window
from unbraid.formats.labels.labelled import LabelledLog
from unbraid.scoring.bert import network
from unbraid.scoring.bert.pairs import Role, pairs_to_review
from unbraid.scoring.hub import saved_name
from unbraid.scoring.neural.device import best_device
from unbraid.scoring.neural.encoder import by_length
from unbraid.training import augmentation
from unbraid.training.chat import Chat, as_chat, label_candidates
from unbraid.training.fit import MASKED, padded, ranking_loss
from unbraid.training.folds import out_of_fold, review_examples
from unbraid.training.loop import Loop, Run, Schedule


class ReviewRecipe(Schedule):
    encoder: str = "sentence-transformers/all-MiniLM-L6-v2"
    max_tokens: int = Field(96, ge=8)
    rank: int = Field(16, ge=1, le=256)
    folds: int = Field(3, ge=2)
    #: Training uses links with less confidence than this. `review_below` applies in serving.
    learn_below: float = Field(0.75, gt=0, le=1)
    review_below: float = Field(0.65, gt=0, le=1)

    epochs: int = Field(1, ge=1)
    batch_size: int = Field(16, ge=1)
    learning_rate: float = Field(5e-4, gt=0, le=1)
    encoder_learning_rate: float = Field(1.5e-4, ge=0, le=1)
    warm_up: float = Field(0.05, ge=0, lt=1)


class Example(NamedTuple):
    """Each field has an entry for each candidate."""

    pairs: list[tuple[str, str]]
    roles: list[Role]
    odds: list[float]
    is_parent: list[bool]
    in_thread: list[bool]


def train_reviewer(
    logs: Sequence[LabelledLog], recipe: ReviewRecipe, run: Run, say: Callable[[str], None]
) -> bool:
    """Train and save a reviewer in the run's folder. Return whether the last step was reached."""
    torch.manual_seed(run.seed)
    device, reader = best_device(), network.CrossEncoder(recipe.encoder, recipe.max_tokens)
    adapted = network.with_adapter(reader, recipe.rank).to(device)

    def loss(batch: list[Example], _: Random) -> Tensor:
        tokens = reader.tokenise([pair for example in batch for pair in example.pairs])
        counts = [len(example.odds) for example in batch]
        roles = torch.tensor([[role] for example in batch for role in example.roles])
        by_role = by_length(reader, tokens, device).cpu()
        shifts = torch.split(by_role.gather(1, roles).squeeze(1), counts)
        scores = [torch.tensor(d.odds).log() + s for d, s in zip(batch, shifts, strict=True)]
        return ranking_loss(
            padded(scores, MASKED),
            padded([each.is_parent for each in batch]),
            padded([each.in_thread for each in batch]),
            thread_weight=0.5,
        ).sum()

    examples = list(_examples(logs, recipe, run, say))
    loop = Loop(adapted, examples, loss, recipe, logs, run)
    finished = loop.train()
    about = {"logs": len(logs), "doubts": len(examples), "steps": loop.step, "seed": run.seed}
    base = saved_name(recipe.encoder)
    description = {"base": base, "about": about | {"recipe": recipe.model_dump()}}
    settings = recipe.model_dump(include={"max_tokens", "review_below"})
    network.save(adapted, run.folder, settings | description)
    return finished


def _examples(
    logs: Sequence[LabelledLog], recipe: ReviewRecipe, run: Run, say: Callable[[str], None]
) -> Iterator[Example]:
    """Yield examples from each log, both as it is and with one augmentation."""
    random = Random(run.seed)
    for number, (log, model) in enumerate(out_of_fold(logs, recipe.folds, run, say)):
        chat, reshape = as_chat(log), augmentation.slack if number % 2 else augmentation.thin
        for version in (chat, reshape(chat, random)):
            yield from review_examples(version, model, recipe.learn_below, _example)


def _example(chat: Chat, window: Window[Any], position: int, first: Prediction) -> Example | None:
    slots, pairs, roles = pairs_to_review(window, position, first)
    distances = [first.distances[slot] for slot in slots]
    is_parent, in_thread = label_candidates(chat, position, distances)
    if not any(in_thread) or all(is_parent):
        return None
    odds = [first.probabilities[slot] for slot in slots]
    return Example(pairs, roles, odds, is_parent, in_thread)
