"""Trains the network that `--review local` uses. The pretrained encoder stays fixed."""

from collections.abc import Callable, Sequence
from pathlib import Path
from random import Random
from typing import Annotated, Any, NamedTuple

import numpy as np
import torch
from pydantic import Field
from safetensors import SafetensorError
from safetensors.torch import save as to_bytes
from torch import Tensor, nn
from torch.nn import functional

from unbraid.core.errors import InputError
from unbraid.core.scorer import Prediction
from unbraid.core.window import Window
from unbraid.formats.labels.labelled import LabelledLog
from unbraid.scoring.folder import write_description
from unbraid.scoring.hub import MULTILINGUAL, saved_name
from unbraid.scoring.local import network, reviewer
from unbraid.scoring.local.encoder import Encoder
from unbraid.scoring.local.excerpt import FEATURES, Excerpt, excerpt_around
from unbraid.training.chat import Chat, as_chat, label_candidates
from unbraid.training.fit import MASKED, padded, ranking_loss
from unbraid.training.folds import out_of_fold, review_examples
from unbraid.training.loop import Loop, Run, Schedule

_TEXTS_AT_ONCE = 32


class LocalRecipe(Schedule):
    encoder: str = MULTILINGUAL
    #: Which of the encoder's layers are read, counted from 1.
    layers: tuple[Annotated[int, Field(ge=1)], ...] = Field((6, 12), min_length=1)
    max_tokens: int = Field(24, ge=3, le=512)
    width: int = Field(64, ge=1, le=1024)
    dropout: float = Field(0.3, ge=0, lt=1)
    folds: int = Field(2, ge=2)
    #: Links with less confidence than this are used in training, and are reviewed in serving.
    review_below: float = Field(0.95, gt=0, le=1)
    new_thread_odds: float = Field(1, ge=0.001, le=1000)

    epochs: int = Field(3, ge=1)
    batch_size: int = Field(128, ge=1)
    learning_rate: float = Field(2e-3, gt=0, le=1)
    warm_up: float = Field(0.05, ge=0, lt=1)
    weight_decay: float = Field(0.5, ge=0, le=10)


class Example(NamedTuple):
    excerpt: Excerpt
    #: The last three fields have an entry for each candidate.
    odds: Sequence[float]
    is_parent: list[bool]
    in_thread: list[bool]


def train_local(
    logs: Sequence[LabelledLog], recipe: LocalRecipe, run: Run, say: Callable[[str], None]
) -> bool:
    """Train and save a reviewer in the run's folder. Return whether the last step was reached."""
    try:
        encoder = Encoder(recipe.encoder, recipe.layers, recipe.max_tokens)
        encoder.encode([""])  # A missing weight should fail now, before the long work.
    except (KeyError, OSError, SafetensorError, ValueError) as error:
        raise InputError(f"cannot load the encoder '{recipe.encoder}': {error}") from None
    examples = [
        example
        for log, model in out_of_fold(logs, recipe.folds, run, say)
        for example in review_examples(as_chat(log), model, recipe.review_below, _example)
    ]
    if not examples:
        raise InputError("the data has no low-confidence link to learn from")
    texts = list(dict.fromkeys(text for example in examples for text in example.excerpt.texts))
    say(f"encoding {len(texts):,} messages")
    batches = (texts[at : at + _TEXTS_AT_ONCE] for at in range(0, len(texts), _TEXTS_AT_ONCE))
    encoded = [encoder.encode(batch).astype(np.float16) for batch in batches]

    torch.manual_seed(run.seed)
    learner = LocalNetwork(texts, torch.from_numpy(np.concatenate(encoded)), recipe)
    del encoded  # The network has its own copy.
    loop = Loop(learner, examples, learner.loss, recipe, logs, run)
    finished = loop.train()
    about = {"logs": len(logs), "doubts": len(examples), "steps": loop.step, "seed": run.seed}
    learner.save(run.folder, about)
    return finished


def _example(chat: Chat, window: Window[Any], position: int, first: Prediction) -> Example | None:
    is_parent, in_thread = label_candidates(chat, position, list(first.distances))
    if not any(in_thread):
        return None
    excerpt = excerpt_around(window, position, first)
    return Example(excerpt, first.probabilities, is_parent, in_thread)


class LocalNetwork(nn.Module):
    """The trainable weights of `scoring.local.network`, together with each text's vector."""

    def __init__(self, texts: list[str], vectors: Tensor, recipe: LocalRecipe) -> None:
        super().__init__()
        self._rows = {text: row for row, text in enumerate(texts)}
        self._vectors, self._recipe = vectors, recipe
        sample = vectors[:: len(vectors) // 10_000 + 1].float()
        fixed = {"centre": sample.mean(0), "scale": 1 / (sample.std(0, correction=0) + 1e-3)}
        self.weights = nn.ParameterDict({key: nn.Parameter(fixed[key], False) for key in fixed})
        sizes = network.layer_sizes(sample[0].numel(), recipe.width)
        for name, (inputs, outputs) in sizes.items():
            spread = inputs**-0.5 if outputs > 1 else 0  # so that at first it changes no score
            self.weights[name] = spread * torch.randn(inputs, outputs)
            self.weights[f"{name}_bias"] = torch.zeros(outputs)

    def scores(self, batch: Sequence[Example]) -> Tensor:
        """Return scores, indexed by example and candidate."""
        rows = padded([[self._rows[text] for text in each.excerpt.texts] for each in batch], -1)
        features = padded([each.excerpt.features for each in batch])
        odds = padded([each.odds for each in batch], -1)

        def drop(values: Tensor) -> Tensor:  # an excerpt's messages all lose the same units
            kept = torch.ones(len(values), 1, values.shape[-1])
            return values * functional.dropout(kept, self._recipe.dropout, self.training)

        vectors, present = self._vectors[rows].float(), (rows >= 0).float()
        scores: Tensor = network.scores(torch, self.weights, vectors, features, present, odds, drop)
        return scores.masked_fill(odds < 0, MASKED)

    def loss(self, batch: list[Example], _: Random) -> Tensor:
        is_parent = padded([each.is_parent for each in batch])
        in_thread = padded([each.in_thread for each in batch])
        return ranking_loss(self.scores(batch), is_parent, in_thread, thread_weight=1.5).sum()

    def save(self, folder: Path, about: dict[str, Any]) -> None:
        recipe = self._recipe
        tensors = {name: each.detach() for name, each in self.weights.items()}
        (folder / reviewer.WEIGHTS).write_bytes(to_bytes(tensors))
        base = saved_name(recipe.encoder)
        settings = {"layers", "max_tokens", "review_below", "new_thread_odds"}
        description = {"base": base, **recipe.model_dump(include=settings), "features": FEATURES}
        about = about | {"recipe": recipe.model_dump()}
        write_description(folder, reviewer.KIND, reviewer.FORMAT, description | {"about": about})
