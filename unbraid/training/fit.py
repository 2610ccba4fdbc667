"""`scoring.default.network` in torch, with the thread-aware ranking loss."""

from collections.abc import Sequence
from random import Random
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from unbraid.core.buffer import Array
from unbraid.scoring.default.graph import GRAPH
from unbraid.scoring.default.network import as_record, parts_of
from unbraid.scoring.default.scales import names
from unbraid.scoring.default.traits import TRAITS
from unbraid.training.examples import Example

#: Messages in a batch. With few examples it is smaller, so that an epoch has about 100 steps.
_BATCH, _LEAST_BATCH = 256, 64
_LEARNING_RATE = 5e-3
_WARM_UP = 0.05
#: The width of the layer that gives a new thread its extra score.
_START_WIDTH = 32
#: How many examples are used to estimate the features' means and standard deviations.
SAMPLE = 5000
MASKED = -1e4  # This score masks a candidate out of a softmax.


class Batch(NamedTuple):
    traits: Tensor
    #: A row for each True in `present`.
    features: Tensor
    #: The last three fields are masks, indexed by message and candidate.
    present: Tensor
    is_parent: Tensor
    in_thread: Tensor


class StandardisedLinear(nn.Linear):
    """A linear layer that learns on standardised inputs, and folds the scaling in on export."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__(inputs, width)
        self.mean, self.scale = torch.zeros(inputs), torch.ones(inputs)

    def forward(self, input: Tensor) -> Tensor:
        weight = self.weight * self.scale
        return functional.linear(input, weight, self.bias - weight @ self.mean)

    def fit(self, sample: Tensor) -> None:
        self.mean, self.scale = sample.mean(0), 1 / (sample.std(0, correction=0) + 0.3)

    def export(self) -> tuple[Array, Array]:
        weight = self.weight.detach() * self.scale
        return weight.numpy().T, (self.bias.detach() - weight @ self.mean).numpy()

    @torch.no_grad()
    def load(self, weights: Array, bias: Array) -> None:
        weight = torch.tensor(weights.T)
        self.weight.copy_(weight / self.scale)
        self.bias.copy_(torch.tensor(bias) + weight @ self.mean)


class Learner(nn.Module):
    """A trainable network: a shortlister if `widths` has one entry, or a ranker if it has two."""

    def __init__(
        self,
        inputs: int,
        widths: Sequence[int],
        weight_decay: float = 0,
        dropout: float = 0,
        start_width: int = _START_WIDTH,
    ) -> None:
        super().__init__()
        self.child = StandardisedLinear(len(names(TRAITS)), widths[0])
        self.first = StandardisedLinear(inputs, widths[0])
        self.dropout = nn.Dropout(dropout)
        self.second = nn.Linear(widths[0], widths[1]) if len(widths) > 1 else None
        self.output = nn.Linear(widths[-1], 1, bias=False)
        if self.second:
            self.start = nn.Linear(2 * widths[1], start_width)
            self.start_output = nn.Linear(start_width, 1, bias=False)
        self._optimiser = torch.optim.AdamW(
            self.parameters(), weight_decay=weight_decay, fused=True
        )

    @classmethod
    def of(cls, ranker: Array, sample: Sequence[Example]) -> Self:
        """Load an exported ranker, and standardise its inputs for features like the sample's."""
        parts = parts_of(ranker)
        first = np.concatenate([parts["fixed"], parts["graph"]])
        learner = cls(len(first), parts["second"].shape, start_width=len(parts["start_bias"]))
        learner._standardise(sample)
        learner.first.load(first, parts["first_bias"])
        learner.child.load(parts["child"], 0 * parts["first_bias"])
        rest = {
            "second.weight": parts["second"].T,
            "second.bias": parts["second_bias"],
            "output.weight": parts["output"][None],
            "start.weight": parts["start"].T,
            "start.bias": parts["start_bias"],
            "start_output.weight": parts["start_output"][None],
        }
        learner.load_state_dict({name: torch.tensor(each) for name, each in rest.items()}, False)
        return learner

    def forward(self, batch: Batch) -> Tensor:
        """Return scores, indexed by message and candidate."""
        counts = batch.present.sum(dim=1)
        own = self.child(batch.traits)
        hidden = (self.first(batch.features) + own.repeat_interleave(counts, dim=0)).relu()
        if self.training and self.dropout.p:  # a message's candidates all lose the same units
            hidden = hidden * self.dropout(torch.ones_like(own)).repeat_interleave(counts, dim=0)
        if self.second:
            hidden = self.second(hidden).relu()
        scores = torch.full(batch.present.shape, MASKED)
        scores = scores.masked_scatter(batch.present, self.output(hidden).squeeze(1))
        return self._with_start_score(scores, hidden, batch.present) if self.second else scores

    def _with_start_score(self, scores: Tensor, hidden: Tensor, present: Tensor) -> Tensor:
        hidden = torch.zeros(*present.shape, hidden.shape[1]).index_put((present,), hidden)
        parents = (scores[:, 1:].softmax(dim=1)[..., None] * hidden[:, 1:]).sum(dim=1)
        further = self.start_output(self.start(torch.cat([hidden[:, 0], parents], dim=1)).relu())
        return scores + functional.pad(further, (0, scores.shape[1] - 1))

    def learn(
        self,
        examples: list[Example],
        epoch: int,
        epochs: int,
        random: Random,
        thread_weight: float,
        question_weight: float = 1,
    ) -> float:
        """Train for one pass over the examples, and return the mean loss."""
        random.shuffle(examples)
        if epoch == 0 and examples:
            self._standardise(examples)
        self.train()
        total, size = 0.0, min(max(len(examples) // 100, _LEAST_BATCH), _BATCH)
        for start in range(0, len(examples), size):
            done = (epoch + (start + 1) / (len(examples) + 1)) / epochs
            for group in self._optimiser.param_groups:
                group["lr"] = _LEARNING_RATE * min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))
            batch = collate(some := examples[start : start + size])
            scores = self(batch)
            losses = ranking_loss(scores, batch.is_parent, batch.in_thread, thread_weight)
            losses *= torch.tensor([question_weight if each.opens_question else 1 for each in some])
            self._optimiser.zero_grad()
            torch.autograd.backward(losses.sum() / size)
            self._optimiser.step()
            total += losses.sum().item()
        self.eval()
        return total / max(len(examples), 1)

    def export(self) -> Array:
        (child, child_bias), (first, bias) = self.child.export(), self.first.export()
        parts = {"child": child, "fixed": first, "first_bias": bias + child_bias}
        if self.second:
            parts["fixed"], parts["graph"] = np.split(first, [-len(names(GRAPH))])
            parts["second"] = self.second.weight.detach().numpy().T
            parts["second_bias"] = self.second.bias.detach().numpy()
            parts["start"] = self.start.weight.detach().numpy().T
            parts["start_bias"] = self.start.bias.detach().numpy()
            parts["start_output"] = self.start_output.weight.detach().numpy().ravel()
        return as_record(parts | {"output": self.output.weight.detach().numpy().ravel()})

    def _standardise(self, examples: Sequence[Example]) -> None:
        sample = collate(examples[:SAMPLE])
        self.child.fit(sample.traits)
        self.first.fit(sample.features)


def ranking_loss(
    scores: Tensor, is_parent: Tensor, in_thread: Tensor, thread_weight: float
) -> Tensor:
    """DiHRL's hierarchical loss in two levels: pick the parent (Eq. 15), or at least its thread.

    A message whose parent is not among its candidates gets only the thread's term.
    """
    log_probabilities = scores.log_softmax(dim=1)
    parent = log_probabilities.masked_fill(~is_parent, MASKED).logsumexp(dim=1)
    thread = log_probabilities.masked_fill(~in_thread, MASKED).logsumexp(dim=1)
    return -(parent * is_parent.any(dim=1) + thread_weight * thread)


def padded(rows: Sequence[Any], filler: float = 0) -> Tensor:
    """Stack rows of different lengths into one tensor."""
    return pad_sequence([*map(torch.as_tensor, rows)], batch_first=True, padding_value=filler)


def collate(examples: Sequence[Example]) -> Batch:
    *arrays, _ = zip(*examples, strict=True)
    traits, features, *labels = map(np.concatenate, arrays)
    counts = np.array([len(example.features) for example in examples])
    present = np.arange(counts.max()) < counts[:, None]
    masks = np.zeros((2, *present.shape), bool)
    masks[:, present] = labels
    traits = traits.reshape(len(examples), -1)
    return Batch(
        torch.from_numpy(traits),
        torch.from_numpy(features).float(),
        *map(torch.from_numpy, (present, *masks)),
    )
