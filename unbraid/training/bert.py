"""Training a reviewer of the kind that `--review bert` is."""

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
from unbraid.scoring.bert.pairs import Role, make_case
from unbraid.scoring.hub import saved_name
from unbraid.scoring.neural.device import best_device
from unbraid.scoring.neural.encoder import by_length
from unbraid.training import augmentation
from unbraid.training.chat import Chat, as_chat, grade
from unbraid.training.fit import NEVER, padded, ranking_loss
from unbraid.training.folds import doubts_in, out_of_fold
from unbraid.training.loop import Loop, Run, Schedule, Task


class ReviewRecipe(Schedule):
    encoder: str = "sentence-transformers/all-MiniLM-L6-v2"
    max_tokens: int = Field(96, ge=8)
    rank: int = Field(16, ge=1, le=256)
    folds: int = Field(3, ge=2)
    #: It learns from links with less confidence than this, and will review those under the next.
    learn_below: float = Field(0.75, gt=0, le=1)
    review_below: float = Field(0.65, gt=0, le=1)

    epochs: int = Field(1, ge=1)
    batch_size: int = Field(16, ge=1)
    learning_rate: float = Field(5e-4, gt=0, le=1)
    encoder_learning_rate: float = Field(1.5e-4, ge=0, le=1)
    warm_up: float = Field(0.05, ge=0, lt=1)


class Doubt(NamedTuple):
    """Each field has an entry for each candidate."""

    pairs: list[tuple[str, str]]
    roles: list[Role]
    odds: list[float]
    is_parent: list[bool]
    in_thread: list[bool]


def train_reviewer(
    logs: Sequence[LabelledLog], recipe: ReviewRecipe, run: Run, say: Callable[[str], None]
) -> bool:
    """Saves it in the run's folder, and says whether it got to the last step."""
    torch.manual_seed(run.seed)
    device, reader = best_device(), network.CrossEncoder(recipe.encoder, recipe.max_tokens)
    adapted = network.with_adapter(reader, recipe.rank).to(device)

    def loss(batch: list[Doubt], _: Random) -> Tensor:
        tokens = reader.tokenise([pair for doubt in batch for pair in doubt.pairs])
        counts = [len(doubt.odds) for doubt in batch]
        roles = torch.tensor([[role] for doubt in batch for role in doubt.roles])
        by_role = by_length(reader, tokens, device).cpu()
        shifts = torch.split(by_role.gather(1, roles).squeeze(1), counts)
        scores = [torch.tensor(d.odds).log() + s for d, s in zip(batch, shifts, strict=True)]
        return ranking_loss(
            padded(scores, NEVER),
            padded([each.is_parent for each in batch]),
            padded([each.in_thread for each in batch]),
            thread_weight=0.5,
        ).sum()

    doubts = list(_doubts(logs, recipe, run, say))
    loop = Loop(Task(adapted, doubts, loss, recipe, logs), recipe, run)
    finished = loop.train()
    about = {"logs": len(logs), "doubts": len(doubts), "steps": loop.step, "seed": run.seed}
    base = saved_name(recipe.encoder)
    description = {"base": base, "about": about | {"recipe": recipe.model_dump()}}
    settings = recipe.model_dump(include={"max_tokens", "review_below"})
    network.save(adapted, run.folder, settings | description)
    return finished


def _doubts(
    logs: Sequence[LabelledLog], recipe: ReviewRecipe, run: Run, say: Callable[[str], None]
) -> Iterator[Doubt]:
    """Of each log as it is, and once reshaped."""
    random = Random(run.seed)
    for number, (log, model) in enumerate(out_of_fold(logs, recipe.folds, run, say)):
        chat, reshape = as_chat(log), augmentation.slack if number % 2 else augmentation.thin
        for edition in (chat, reshape(chat, random)):
            yield from doubts_in(edition, model, recipe.learn_below, _describe)


def _describe(
    chat: Chat, window: Window[Any], position: int, to_review: Prediction
) -> Doubt | None:
    slots, pairs, roles = make_case(window, position, to_review)
    is_parent, in_thread = grade(chat, position, [to_review.distances[slot] for slot in slots])
    if not any(in_thread) or all(is_parent):
        return None
    odds = [to_review.probabilities[slot] for slot in slots]
    return Doubt(pairs, roles, odds, is_parent, in_thread)
