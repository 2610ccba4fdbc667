"""`scoring.default.network` in torch, with the thread-aware ranking loss."""

from collections.abc import Sequence
from random import Random
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from unbraid.batch.training.examples import Example
from unbraid.core.tape import Records
from unbraid.scoring.default.compiled import names
from unbraid.scoring.default.network import Network
from unbraid.scoring.default.pairs import PAIR
from unbraid.scoring.default.traits import TRAITS

_TRAITS, _PAIR = len(names(TRAITS)), len(names(PAIR))
_BATCH = 64
_LEARNING_RATE = 4e-3
_WARM_UP = 0.05
NEVER = -1e4


class Learner(nn.Module):
    """Learns on standardised features, and folds that into the first layer when exported."""

    def __init__(
        self, graph_inputs: int, widths: tuple[int, int], weight_decay: float, dropout: float
    ) -> None:
        super().__init__()
        inputs = _TRAITS + _PAIR + graph_inputs
        self.mean, self.scale = torch.zeros(inputs), torch.ones(inputs)
        self.dropout = nn.Dropout(dropout)
        self.child = nn.Linear(_TRAITS, widths[0], bias=False)
        self.first = nn.Linear(inputs, widths[0])
        self.second = nn.Linear(*widths)
        self.output = nn.Linear(widths[1], 1, bias=False)
        self._optimiser = torch.optim.AdamW(
            self.parameters(), weight_decay=weight_decay, fused=True
        )

    @classmethod
    def of(cls, network: Network, sample: Sequence[Example]) -> Self:
        """The inverse of `export`, standardised for features like the sample's."""
        learner = cls(len(network.graph), network.second.shape, 0, 0)
        learner._standardise(sample)
        mean, scale = learner.mean.numpy(), learner.scale.numpy()[:, None]
        first = np.concatenate([network.candidate, network.pair, network.graph])
        state = {
            "child.weight": (network.child / scale[:_TRAITS]).T,
            "first.weight": (first / scale).T,
            "first.bias": network.first_bias + mean @ first + mean[:_TRAITS] @ network.child,
            "second.weight": network.second.T,
            "second.bias": network.second_bias,
            "output.weight": network.output[None],
        }
        learner.load_state_dict({name: torch.tensor(array) for name, array in state.items()})
        return learner

    def forward(self, features: Tensor, present: Tensor) -> Tensor:
        """Scores by message and candidate. `features` has a row for each True in `present`."""
        features, counts = (features - self.mean) * self.scale, present.sum(dim=1)
        own_traits = features[counts.cumsum(0) - counts, :_TRAITS]
        sums = self.first(features) + self.child(own_traits).repeat_interleave(counts, dim=0)
        scores = self.output(self.second(self.dropout(sums.relu())).relu()).squeeze(1)
        return torch.full(present.shape, NEVER).masked_scatter(present, scores)

    def learn(
        self,
        examples: list[Example],
        epoch: int,
        epochs: int,
        random: Random,
        thread_weight: float = 0.5,
    ) -> float:
        """One pass over the examples. Returns the mean loss."""
        random.shuffle(examples)
        if epoch == 0 and examples:
            self._standardise(examples)
        self.train()
        total = 0.0
        for start in range(0, len(examples), _BATCH):
            done = (epoch + (start + 1) / (len(examples) + 1)) / epochs
            for group in self._optimiser.param_groups:
                group["lr"] = _LEARNING_RATE * min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))
            features, present, is_parent, in_thread = collate(examples[start : start + _BATCH])
            losses = ranking_loss(self(features, present), is_parent, in_thread, thread_weight)
            self._optimiser.zero_grad()
            torch.autograd.backward(losses.sum() / _BATCH)
            self._optimiser.step()
            total += losses.sum().item()
        self.eval()
        return total / max(len(examples), 1)

    def export(self) -> Network:
        mean, scale = self.mean.numpy(), self.scale.numpy()[:, None]
        first = _inputs_first(self.first) * scale
        child = _inputs_first(self.child) * scale[:_TRAITS]
        return Network(
            child=child,
            candidate=first[:_TRAITS],
            pair=first[_TRAITS : _TRAITS + _PAIR],
            graph=first[_TRAITS + _PAIR :],
            first_bias=self.first.bias.detach().numpy() - mean @ first - mean[:_TRAITS] @ child,
            second=_inputs_first(self.second),
            second_bias=self.second.bias.detach().numpy().copy(),
            output=_inputs_first(self.output).ravel(),
        )

    def _standardise(self, examples: Sequence[Example]) -> None:
        sample = collate(examples[:5000])[0]
        self.mean, self.scale = sample.mean(0), 0.5 / (sample.std(0, correction=0) + 0.05)


def ranking_loss(
    scores: Tensor, is_parent: Tensor, in_thread: Tensor, thread_weight: float = 0.5
) -> Tensor:
    """DiHRL's hierarchical loss in two levels: pick the parent (Eq. 15), or at least its thread.

    A message whose parent is not among its candidates has only the second.
    """
    log_probabilities = scores.log_softmax(dim=1)
    parent = log_probabilities.masked_fill(~is_parent, NEVER).logsumexp(dim=1)
    thread = log_probabilities.masked_fill(~in_thread, NEVER).logsumexp(dim=1)
    return -(parent * is_parent.any(dim=1) + thread_weight * thread)


def collate(batch: Sequence[Example]) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Features, and three masks by message and candidate: present, is_parent and in_thread."""
    counts = torch.tensor([len(example.features) for example in batch])
    present = torch.arange(int(counts.max())) < counts[:, None]
    features, *labels = (
        torch.from_numpy(np.concatenate(each)) for each in zip(*batch, strict=True)
    )
    is_parent, in_thread = (torch.zeros_like(present).masked_scatter(present, x) for x in labels)
    return features.float(), present, is_parent, in_thread


def _inputs_first(layer: nn.Linear) -> Records:
    return layer.weight.detach().numpy().T.copy()
