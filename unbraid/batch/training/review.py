"""Training the reviewer, on the doubts of default models that never saw the log in hand.

A model is surer and more often right on its own training logs. A reviewer that learnt from those
would learn to leave well alone.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from unbraid.batch.evaluation import stream
from unbraid.batch.training import augmentation, trainer
from unbraid.batch.training.chat import Chat, as_chat, grade
from unbraid.batch.training.fit import NEVER, ranking_loss
from unbraid.batch.training.leftovers import FOLDS, fingerprint
from unbraid.batch.training.loop import Loop, Run, Schedule, Task
from unbraid.connectors.logs.labelled import LabelledLog
from unbraid.core.errors import InputError
from unbraid.core.scorer import Question, Verdict
from unbraid.scoring.default.model import DefaultModel
from unbraid.scoring.default.weights import Weights
from unbraid.scoring.folder import DESCRIPTION
from unbraid.scoring.neural.device import best_device
from unbraid.scoring.neural.encoder import by_length
from unbraid.scoring.panel import Panel, answered
from unbraid.scoring.review import network
from unbraid.scoring.review.case import NICKS_BACK, Role, make_case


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
    if len(logs) < recipe.folds:
        raise InputError(f"{recipe.folds} folds need as many logs, and there are {len(logs)}")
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
            pad_sequence(scores, batch_first=True, padding_value=NEVER),
            pad_sequence([torch.tensor(each.is_parent) for each in batch], batch_first=True),
            pad_sequence([torch.tensor(each.in_thread) for each in batch], batch_first=True),
            thread_weight=0.5,
        ).sum()

    doubts = list(out_of_fold(logs, recipe, run, say))
    loop = Loop(Task(adapted, doubts, loss, recipe, logs), recipe, run)
    finished = loop.train()
    about = {"logs": len(logs), "doubts": len(doubts), "steps": loop.step, "seed": run.seed}
    base = str(path.resolve()) if (path := Path(recipe.encoder)).is_dir() else recipe.encoder
    description = {"base": base, "about": about | {"recipe": recipe.model_dump()}}
    settings = recipe.model_dump(include={"max_tokens", "review_below"})
    network.save(adapted, run.folder, settings | description)
    return finished


def out_of_fold(
    logs: Sequence[LabelledLog], recipe: ReviewRecipe, run: Run, say: Callable[[str], None]
) -> Iterator[Doubt]:
    """Each log as it is, and once reshaped. The folds' models are kept, for a run that resumes."""
    random, threads = Random(run.seed), torch.get_num_threads()
    for fold in range(recipe.folds):
        others = [log for number, log in enumerate(logs) if number % recipe.folds != fold]
        folder = run.folder / FOLDS / f"{fingerprint(others)}-{run.seed}"
        if not (folder / DESCRIPTION).exists():
            say(f"training a default model without fold {fold + 1} of {recipe.folds}")
            trainer.train(others, trainer.Recipe(run.seed), lambda *_: None).save(folder)
            torch.set_num_threads(threads)
        model = DefaultModel(Weights.load(folder), "fold")
        for number, log in enumerate(logs[fold :: recipe.folds]):
            chat = as_chat(log)
            reshape = augmentation.slack if number % 2 else augmentation.thin
            for edition in (chat, reshape(chat, random)):
                recorder = _Recorder(edition, recipe.learn_below)
                messages = (turn.message for turn in edition)
                for _ in stream(messages, Panel(model, model, recorder), model.deadline):
                    pass
                yield from recorder.doubts


class _Recorder:
    """A reviewer that changes nothing, and keeps each case from which something can be learnt."""

    reach, timeout = NICKS_BACK, 0.0

    def __init__(self, chat: Chat, review_below: float) -> None:
        self.review_below = review_below
        self.doubts: list[Doubt] = []
        self._chat = chat

    def review(self, question: Question[Any]) -> Future[list[Verdict]]:
        window, [position], [doubted] = question.window, question.positions, question.doubted
        if self._chat[position].parents:
            slots, pairs, roles = make_case(window, position, doubted)
            is_parent, in_thread = grade(
                self._chat, position, [doubted.distances[s] for s in slots]
            )
            if any(in_thread) and not all(is_parent):
                odds = [doubted.probabilities[slot] for slot in slots]
                self.doubts.append(Doubt(pairs, roles, odds, is_parent, in_thread))
        return answered([doubted])
