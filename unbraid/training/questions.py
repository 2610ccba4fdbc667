"""Trains the network that finds questions and their answers."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, product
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
from unbraid.questions.words import SIGNS, Vocabulary
from unbraid.scoring.default.weights import SHIPPED
from unbraid.scoring.models import load_model
from unbraid.training.loop import Run
from unbraid.training.question_examples import (
    GUESSED_VERSIONS,
    VERSIONS,
    LabelledCase,
    labelled_cases,
    roles_of,
    threaded,
)
from unbraid.training.question_rules import with_guessed_questions

_WINDOWS, _CASES = 96, 16
#: A word that fewer batches than this contain has only the vector that its meaning gives it.
_MIN_BATCHES = 100
#: In a foreign batch, this share of the words is swapped for one of the nearest in meaning.
_SWAPPED, _SYNONYMS = 0.6, 40
#: Up to this share is swapped for any word, because an unknown word often gets a wrong row.
_MAX_GARBLED = 0.4
#: In a log with more links than this, each message counts for less.
_LARGE_LOG = 1000
#: The loss weights of a message's roles, in the order of `roles_of`.
_ROLE_WEIGHTS = torch.tensor([1, 0.3, 0.3, 0.3])
_MAX_MODE = 2  # This is how torch.embedding_bag numbers its mode "max".


class QuestionRecipe(Table):
    epochs: int = Field(12, ge=1)
    word_width: int = Field(32, ge=1, le=256)
    text_width: int = Field(96, ge=1, le=1024)
    width: int = Field(48, ge=1, le=1024)
    learning_rate: float = Field(0.004, gt=0)
    weight_decay: float = Field(0.1, ge=0)
    dropout: float = Field(0.1, ge=0, lt=1)
    word_dropout: float = Field(0.1, ge=0, lt=1)


class Batch(NamedTuple):
    inputs: Inputs
    targets: tuple[Tensor, ...]
    #: How likely the batch is to be drawn.
    weight: float


def train_questions(
    logs: Sequence[LabelledLog],
    recipe: QuestionRecipe,
    run: Run,
    say: Callable[[str], None],
) -> bool:
    """Train, and save the weights in the run's folder. Rules label the logs with no statuses."""
    if not (labelled := [log for log in logs if log.outcomes]):
        raise InputError("--kind questions needs logs that have statuses in NAME.questions.txt")
    guessed = [with_guessed_questions(log) for log in logs if log.links and not log.outcomes]
    lexicon = load_file(SHIPPED["default"] / "weights.safetensors")
    keys, random = lexicon["lexicon.keys"], Random(run.seed)
    known, windows, cases = Vocabulary(keys), list[Batch](), list[Batch]()
    sources = *product([labelled], VERSIONS), *product([guessed], GUESSED_VERSIONS)
    for some_logs, version in sources:
        say(f"threading {len(some_logs)} logs with the {version.model} model")
        scorer, found = load_model(version.model), list[LabelledCase]()
        for log in some_logs:
            chats = list(threaded(log, version, scorer, random))
            weight = version.weight * min(1, _LARGE_LOG / len(log.links)) ** 0.4
            windows += _window_batches(log, chats, known, weight)
            found += labelled_cases(log, chats, random)
        # Cases of like length share a batch, which then needs little padding.
        found.sort(key=lambda each: (len(each.case.evidence), random.random()))
        cases += (_case_batch(some, known, version.weight) for some in _chunks(found, _CASES))
    tensors = _fit(windows, cases, lexicon["lexicon.vectors"], recipe, run.seed, say)
    save_file(tensors | {"keys": keys}, run.folder / WEIGHTS)
    return True


def _window_batches(
    log: LabelledLog, chats: list[list[StoredMessage]], known: Vocabulary, weight: float
) -> Iterator[Batch]:
    """Yield the log's labelled messages. A window ends where its chat does."""
    spoken, roles = list(chain(*chats)), roles_of(log)
    chat_of = np.repeat(np.arange(len(chats)), list(map(len, chats)))
    for some in _chunks([at for at, each in enumerate(spoken) if each.number in roles], _WINDOWS):
        inputs = features.of_windows(spoken, some, known)
        others = inputs.others + some[0] - inputs.subjects[0]
        present = inputs.present & (chat_of[others] == chat_of[some, None])
        asks = torch.tensor([roles[spoken[at].number] for at in some]).float()
        yield Batch(_as_tensors(inputs._replace(present=present)), (asks,), weight)


def _chunks(items: list[Any], size: int) -> Iterator[list[Any]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def _case_batch(cases: list[LabelledCase], known: Vocabulary, weight: float) -> Batch:
    inputs = _as_tensors(features.of_cases([each.case for each in cases], known))
    statuses = torch.tensor([[status in each.statuses for status in STATUSES] for each in cases])
    best, unknown = np.zeros((2, *inputs.others.shape), bool)
    for row, (case, _, answer, may_answer) in enumerate(cases):
        for column, each in enumerate(case.evidence):
            best[row, column] = each.number == answer
            unknown[row, column] = each.number != answer and each.number in may_answer
    return Batch(inputs, (statuses, torch.from_numpy(best), torch.from_numpy(unknown)), weight)


def _as_tensors(inputs: Inputs) -> Inputs:
    return Inputs(*(torch.from_numpy(each.copy()) for each in inputs if each is not None))


def _fit(
    windows: list[Batch],
    cases: list[Batch],
    meanings: Array,
    recipe: QuestionRecipe,
    seed: int,
    say: Callable[[str], None],
) -> dict[str, Array]:
    torch.set_num_threads(1)  # More threads gain nothing at this size, and make the sums vary.
    torch.manual_seed(seed)
    random, words = Random(seed), torch.cat([batch.inputs.words for batch in windows])
    uses = words.bincount(minlength=len(SIGNS) + len(meanings))
    network = _Trainable(meanings, uses, recipe)
    _loss(network, windows[0], cases[0], random)  # This gives each layer its number of inputs.
    optimiser = torch.optim.AdamW(
        network.parameters(), recipe.learning_rate, weight_decay=recipe.weight_decay, fused=True
    )
    steps = math.ceil(sum(batch.weight for batch in windows))
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1.0, 0.0, steps * recipe.epochs)
    for epoch in range(1, recipe.epochs + 1):
        drawn = (random.choices(x, [each.weight for each in x], k=steps) for x in (windows, cases))
        total = 0.0
        for step, (of_windows, of_cases) in enumerate(zip(*drawn, strict=True)):
            optimiser.zero_grad()
            loss = _loss(network, of_windows, None if step % 2 else of_cases, random)
            torch.autograd.backward(loss)
            nn.utils.clip_grad_norm_(network.parameters(), 2.0, foreach=True)
            optimiser.step()
            schedule.step()
            total += loss.item()
        say(f"epoch {epoch} of {recipe.epochs}: loss {total / steps:.3f}")
    return network.exported()


def _loss(network: "_Trainable", windows: Batch, cases: Batch | None, random: Random) -> Tensor:
    # A live message has few messages after it, or none, so some windows are cut short.
    count = len(windows.inputs.subjects)
    after = torch.randint(-2, 3 * AFTER, (count, 1)).clip(min=0)
    present = windows.inputs.present & (torch.arange(BEFORE + AFTER) < BEFORE + after)
    network.is_foreign = random.random() < 0.4
    inputs = windows.inputs._replace(present=present)
    asks = network.asks(inputs)
    of_asks = functional.binary_cross_entropy_with_logits(
        asks, windows.targets[0], _ROLE_WEIGHTS, reduction="sum"
    )
    if cases is None:
        return of_asks / 10

    statuses, is_best, unknown = cases.targets
    status, best, real = network.judges(cases.inputs)
    of_status = -status.log_softmax(1).masked_fill(~statuses, -1e4).logsumexp(1).sum()
    of_best = -best.masked_fill(~cases.inputs.present, -1e4).log_softmax(1)[is_best].sum()
    known = (cases.inputs.present & ~unknown).float()
    of_real = functional.binary_cross_entropy_with_logits(
        real, is_best.float(), known, reduction="sum"
    )
    loss: Tensor = (of_asks + 0.7 * of_status + 0.4 * of_best + 0.15 * of_real) / 10
    return loss


def _nearest(meanings: Tensor, words: Tensor) -> Tensor:
    """Return the words that are nearest in meaning to each word. These include translations."""
    unit = functional.normalize(meanings)
    groups = torch.split(unit[words], 128)
    return torch.cat([(some @ unit.T).topk(_SYNONYMS).indices for some in groups])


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
        self._synonyms = _nearest(self._meanings, has_own.nonzero()[:, 0])
        self._own = nn.Embedding(int(has_own.sum()) + 1, recipe.word_width, padding_idx=0)
        with torch.no_grad():
            self._own.weight[len(SIGNS) + 1 :] = 0
        self._of_meaning = nn.Sequential(
            nn.Linear(meanings.shape[1], 128), nn.ReLU(), nn.Linear(128, recipe.word_width)
        )
        compare = map("_".join, product(("window", "case"), ("pair", "other", "gate", "subject")))
        widths = dict.fromkeys(("message", "context", "order", "whole", *compare), recipe.width)
        widths |= {"trigram": recipe.text_width, "asks": 4, "status": 3, "best": 1, "real": 1}
        self._layers = nn.ModuleDict({name: nn.LazyLinear(each) for name, each in widths.items()})

    @torch.no_grad()
    def exported(self) -> dict[str, Array]:
        """Return the tensors. Word vectors become bytes, whose scale goes into the next layer."""
        self.is_foreign = False
        vectors = self._word_vectors(torch.arange(len(self._meanings)))
        scale = vectors.abs().amax(0) / 127
        tensors = {"vectors": (vectors / scale).round().to(torch.int8)}
        for name, tensor in self._layers.state_dict().items():
            tensors[name] = (tensor * scale.repeat(3) if name == "trigram.weight" else tensor).t()
        return {name: tensor.contiguous().numpy() for name, tensor in tensors.items()}

    def _word_vectors(self, words: Tensor) -> Any:
        own = self._own_rows[words] * ((words < len(SIGNS)) | (not self.is_foreign))
        return self._of_meaning(self._meanings[words]) + self._own(own)

    def texts(self, inputs: Inputs) -> Any:
        words, dice = inputs.words, torch.rand(3, len(inputs.words))
        if self.is_foreign:
            rows = self._own_rows[words]
            synonyms = self._synonyms[rows - 1, torch.randint(_SYNONYMS, rows.shape)]
            words = synonyms.where((rows > len(SIGNS)) & (dice[0] < _SWAPPED), words)
            any_words = torch.randint(len(SIGNS), len(self._meanings), words.shape)
            is_garbled = (words >= len(SIGNS)) & (dice[2] < _MAX_GARBLED * torch.rand(()))
            words = any_words.where(is_garbled, words)
        dropped = (words >= len(SIGNS)) & (dice[1] < self._recipe.word_dropout)
        vectors = self._word_vectors(words.masked_fill(dropped, SIGNS.index("unknown")))
        values = self.linear("trigram", self.rows(vectors, inputs.trigrams).flatten(1))
        tokens, offsets = torch.arange(len(values)), inputs.lengths.cumsum(0) - inputs.lengths
        *_, largest = torch.embedding_bag(values.detach(), tokens, offsets, mode=_MAX_MODE)
        return values.gather(0, largest)  # This has a much faster gradient than the bag's own.

    def linear(self, name: str, values: Any) -> Any:
        return self._layers[name](values)

    def rows(self, values: Any, places: Any) -> Any:
        return values.index_select(0, places.flatten()).unflatten(0, places.shape)

    def joined(self, parts: tuple[Any, ...]) -> Any:
        """Apply dropout to the outputs of layers, and not to the few features among the parts."""
        width, rate = min(self._recipe.width, self._recipe.text_width), self._recipe.dropout
        kept = (
            x * ((torch.rand(x.shape) >= rate) / (1 - rate)) if x.shape[-1] >= width else x
            for x in parts
        )
        return torch.cat(list(kept), -1)

    def largest(self, values: Any) -> Any:
        return values.max(1).values

    def largest_so_far(self, values: Any) -> Any:
        return values.cummax(1).values
