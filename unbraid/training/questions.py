"""Trains the network that finds questions and their answers."""

from collections.abc import Callable, Iterator, Sequence
from itertools import cycle
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import numpy as np
import torch
from pydantic import Field
from safetensors.numpy import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional

from unbraid.config.table import Table
from unbraid.core.buffer import Array
from unbraid.core.errors import InputError
from unbraid.core.message import StoredMessage
from unbraid.formats.labels.labelled import LabelledLog
from unbraid.questions import features
from unbraid.questions.features import AFTER, BEFORE, Inputs
from unbraid.questions.model import STATUSES
from unbraid.questions.network import WEIGHTS, Network
from unbraid.questions.speech import is_spoken
from unbraid.questions.words import SIGNS, Vocabulary
from unbraid.scoring.default.weights import SHIPPED
from unbraid.training.question_examples import VERSIONS, LabelledCase, labelled_cases, threaded

_WINDOWS, _CASES = 96, 8
#: A word that fewer batches than this contain has only the vector that its meaning gives it.
_MIN_BATCHES = 20


class QuestionRecipe(Table):
    #: An epoch reads one version of the logs.
    epochs: int = Field(8, ge=1)
    word_width: int = Field(20, ge=1, le=256)
    text_width: int = Field(96, ge=1, le=1024)
    width: int = Field(48, ge=1, le=1024)
    learning_rate: float = Field(0.003, gt=0)
    weight_decay: float = Field(0.1, ge=0)
    dropout: float = Field(0.15, ge=0, lt=1)
    word_dropout: float = Field(0.1, ge=0, lt=1)


class Batch(NamedTuple):
    inputs: Inputs
    targets: tuple[Tensor, ...]


#: The batches of windows and the batches of cases that come from one version of the logs.
Version = tuple[list[Batch], list[Batch]]


def train_questions(
    logs: Sequence[LabelledLog],
    recipe: QuestionRecipe,
    seed: int,
    folder: Path,
    say: Callable[[str], None],
) -> None:
    """Train on the logs that have labelled questions, and save the weights in the folder."""
    if not (logs := [log for log in logs if log.outcomes]):
        raise InputError("--kind questions needs logs that have statuses in NAME.questions.txt")
    lexicon = load_file(SHIPPED["default"] / "weights.safetensors")
    keys, random = lexicon["lexicon.keys"], Random(seed)
    known, versions = Vocabulary(keys), []
    for model, mentions in VERSIONS[: recipe.epochs]:
        say(f"threading the logs with the {model} model")
        versions.append(
            _batches(logs, list(threaded(logs, model, mentions, random)), known, random)
        )
    tensors = _fit(versions, lexicon["lexicon.vectors"], recipe, seed, say)
    save_file(tensors | {"keys": keys}, folder / WEIGHTS)


def _batches(
    logs: Sequence[LabelledLog], chats: list[list[StoredMessage]], known: Vocabulary, random: Random
) -> Version:
    windows, cases = [], list[LabelledCase]()
    for log, chat in zip(logs, chats, strict=True):
        spoken, labelled = [m for m in chat if is_spoken(m.message)], {b for _, b in log.links}
        places = [place for place, each in enumerate(spoken) if each.number in labelled]
        for some in _chunks(places, _WINDOWS):
            asks = torch.tensor([float(spoken[place].number in log.questions) for place in some])
            windows.append(Batch(_as_tensors(features.of_windows(spoken, some, known)), (asks,)))
        cases += labelled_cases(log, chat, random)
    random.shuffle(cases)
    return windows, [_case_batch(some, known) for some in _chunks(cases, _CASES)]


def _chunks(items: list[Any], size: int) -> Iterator[list[Any]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def _case_batch(cases: list[LabelledCase], known: Vocabulary) -> Batch:
    inputs = _as_tensors(features.of_cases([each.case for each in cases], known))
    statuses = torch.tensor([[status in each.statuses for status in STATUSES] for each in cases])
    best, unknown = np.zeros((2, *inputs.others.shape), bool)
    for row, (case, _, answer, may_answer) in enumerate(cases):
        for column, each in enumerate(case.evidence):
            best[row, column] = each.number == answer
            unknown[row, column] = each.number != answer and each.number in may_answer
    return Batch(inputs, (statuses, torch.from_numpy(best), torch.from_numpy(unknown)))


def _as_tensors(inputs: Inputs) -> Inputs:
    return Inputs(*(torch.from_numpy(each.copy()) for each in inputs if each is not None))


def _fit(
    versions: list[Version],
    meanings: Array,
    recipe: QuestionRecipe,
    seed: int,
    say: Callable[[str], None],
) -> dict[str, Array]:
    torch.set_num_threads(1)  # More threads gain nothing at this size, and make the sums vary.
    torch.manual_seed(seed)
    random, (windows, cases) = Random(seed), versions[0]
    words = torch.cat([batch.inputs.words for batch in windows])
    network = _Trainable(meanings, words.bincount(minlength=len(SIGNS) + len(meanings)), recipe)
    _loss(network, windows[0], cases[0], random)  # This gives each layer its number of inputs.
    optimiser = torch.optim.AdamW(
        network.parameters(), recipe.learning_rate, weight_decay=recipe.weight_decay, fused=True
    )
    epochs = [versions[-(epoch + 1) % len(versions)] for epoch in range(-recipe.epochs, 0)]
    steps = sum(len(windows) for windows, _ in epochs)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1.0, 0.0, steps)
    for epoch, version in enumerate(epochs, 1):
        (windows, cases), total = (random.sample(each, len(each)) for each in version), 0.0
        for of_windows, of_cases in zip(windows, cycle(cases)):
            optimiser.zero_grad()
            torch.autograd.backward(loss := _loss(network, of_windows, of_cases, random))
            nn.utils.clip_grad_norm_(network.parameters(), 2.0, foreach=True)
            optimiser.step()
            schedule.step()
            total += loss.item()
        say(f"epoch {epoch} of {len(epochs)}: loss {total / len(windows):.3f}")
    return network.exported()


def _loss(network: "_Trainable", windows: Batch, cases: Batch, random: Random) -> Tensor:
    # A live message has few messages after it, or none, so some windows are cut short.
    count = len(windows.inputs.subjects)
    after = torch.randint(-2, 3 * AFTER, (count, 1)).clip(min=0)
    present = windows.inputs.present & (torch.arange(BEFORE + AFTER) < BEFORE + after)
    network.is_foreign = random.random() < 0.3
    asks = network.asks(windows.inputs._replace(present=present))
    of_asks = functional.binary_cross_entropy_with_logits(asks, windows.targets[0], reduction="sum")

    statuses, is_best, unknown = cases.targets
    status, best, real = network.judges(cases.inputs)
    of_status = -status.log_softmax(1).masked_fill(~statuses, -1e4).logsumexp(1).sum()
    of_best = -best.masked_fill(~cases.inputs.present, -1e4).log_softmax(1)[is_best].sum()
    known = (cases.inputs.present & ~unknown).float()
    of_real = functional.binary_cross_entropy_with_logits(
        real, is_best.float(), known, reduction="sum"
    )
    loss: Tensor = (of_asks + 0.5 * of_status + 0.25 * of_best + 0.1 * of_real) / 10
    return loss


class _Trainable(Network, nn.Module):
    """A word's vector is a function of its multilingual meaning, plus a part of its own."""

    def __init__(self, meanings: Array, uses: Tensor, recipe: QuestionRecipe) -> None:
        nn.Module.__init__(self)
        self._recipe = recipe
        #: In a foreign batch, words lose their own parts, as those of other languages have none.
        self.is_foreign = False
        scaled = torch.from_numpy(meanings).float() / meanings.std()
        self._meanings = functional.pad(scaled, (0, 0, len(SIGNS), 0))
        has_own = (uses >= _MIN_BATCHES) | (torch.arange(len(uses)) < len(SIGNS))
        self._own_rows = has_own.cumsum(0) * has_own
        self._own = nn.Embedding(int(has_own.sum()) + 1, recipe.word_width, padding_idx=0)
        with torch.no_grad():
            self._own.weight[len(SIGNS) + 1 :] = 0
        self._of_meaning = nn.Sequential(
            nn.Linear(meanings.shape[1], 128), nn.GELU(), nn.Linear(128, recipe.word_width)
        )
        hidden = "message context order whole window_pair window_other window_subject"
        widths = dict.fromkeys(f"{hidden} case_pair case_other case_subject".split(), recipe.width)
        widths |= {"trigram": recipe.text_width, "asks": 1, "status": 3, "best": 1, "real": 1}
        self._layers = nn.ModuleDict({name: nn.LazyLinear(each) for name, each in widths.items()})

    @torch.no_grad()
    def exported(self) -> dict[str, Array]:
        """Return the tensors. Word vectors become bytes, whose scale goes into the next layer."""
        vectors = self._word_vectors(torch.arange(len(self._meanings)), foreign=False)
        scale = vectors.abs().amax(0) / 127
        tensors = {"vectors": (vectors / scale).round().to(torch.int8)}
        for name, tensor in self._layers.state_dict().items():
            tensors[name] = (tensor * scale.repeat(3) if name == "trigram.weight" else tensor).t()
        return {name: tensor.contiguous().numpy() for name, tensor in tensors.items()}

    def _word_vectors(self, words: Tensor, foreign: bool) -> Any:
        own = self._own_rows[words] * ((words < len(SIGNS)) | (not foreign))
        return self._of_meaning(self._meanings[words]) + self._own(own)

    def trigram_vectors(self, inputs: Inputs) -> Any:
        dropped = torch.rand(len(inputs.words)) < self._recipe.word_dropout
        words = inputs.words.masked_fill(
            dropped & (inputs.words >= len(SIGNS)), SIGNS.index("unknown")
        )
        return self.rows(self._word_vectors(words, self.is_foreign), inputs.trigrams).flatten(1)

    def linear(self, name: str, values: Any) -> Any:
        return self._layers[name](values)

    def rows(self, values: Any, places: Any) -> Any:
        return values.index_select(0, places.flatten()).unflatten(0, places.shape)

    def joined(self, parts: tuple[Any, ...]) -> Any:
        is_wide = [each.shape[-1] >= self._recipe.width for each in parts]
        return torch.cat(
            [
                functional.dropout(each, self._recipe.dropout * wide)
                for each, wide in zip(parts, is_wide, strict=True)
            ],
            -1,
        )

    def largest(self, values: Any) -> Any:
        return values.max(1).values

    def largest_so_far(self, values: Any) -> Any:
        return values.cummax(1).values

    def largest_by_text(self, values: Any, lengths: Any) -> Any:
        tokens, offsets = torch.arange(len(values)), lengths.cumsum(0) - lengths
        return functional.embedding_bag(tokens, values, offsets, mode="max")
