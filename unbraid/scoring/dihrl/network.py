"""The network of §4, which turns a clip's pairs and graphs into a score for each candidate."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from unbraid.core.buffer import Array
from unbraid.core.message import Message
from unbraid.core.window import ScorerState
from unbraid.scoring.dihrl.clip import Relations
from unbraid.scoring.dihrl.layers import DistanceGraph, Egcn, WeightDropLstm
from unbraid.scoring.dihrl.pairs import FeaturePairs, FeatureState, TextPairs, TextState
from unbraid.scoring.dihrl.settings import FEATURES, Architecture

_GIVEN = ("speaker", "mention", "reply")  # as `Relations.graphs` stacks them


class ClipState(ScorerState):
    """Holds what the network needs of a channel's latest `size` messages, except their links."""

    def __init__(self, pairs: TextState | FeatureState, window: int, size: int) -> None:
        self.pairs = pairs
        self.relations = Relations(window, size)
        #: For each unsettled message's position, the vectors v_ci so far, in the clip's order.
        self.vectors: dict[int, list[Tensor]] = {}

    def read(self, message: Message, clock: float) -> None:
        self.pairs.read(message, clock)
        self.relations.read(message)


class Network(nn.Module):
    """DiHRL's network. If `encoder` is given, the transformer is loaded from that folder."""

    def __init__(self, shape: Architecture, encoder: Path | None = None) -> None:
        super().__init__()
        self.shape = shape
        self.pairs: FeaturePairs | TextPairs
        if shape.encoder == FEATURES:
            self.pairs = FeaturePairs(shape.width)
        else:
            self.pairs = TextPairs(encoder or shape.encoder, shape.max_tokens)
        width, dropout = self.pairs.width, shape.dropout
        activation = {"relu": torch.relu, "sigmoid": torch.sigmoid}[shape.activation]
        self.dropout = nn.Dropout(dropout)
        self.distance = DistanceGraph(width) if "distance" in shape.graphs else None
        self.egcns = nn.ModuleDict(
            {
                graph: Egcn(width, shape.label_width, shape.graph_layers, activation, dropout)
                for graph in shape.graphs
            }
        )
        self.lstm = WeightDropLstm(width, shape.lstm_layers, dropout, shape.recurrent_dropout)
        self.scorer = nn.Sequential(
            nn.Linear(width, shape.scorer_width),
            nn.ReLU(),
            nn.Dropout(dropout),
            nn.Linear(shape.scorer_width, 1),
        )

    def new_state(self, size: int) -> ClipState:
        window = self.shape.window
        if isinstance(self.pairs, TextPairs):
            return ClipState(TextState(size), window, size)
        return ClipState(FeatureState(self.pairs.lexicon, window, size), window, size)

    def forward(self, vectors: Tensor, graphs: Tensor) -> Tensor:
        """Return S(ci) for each message of each clip. All clips must have the same size."""
        vectors = self.dropout(vectors)
        log_edges = dict(zip(_GIVEN, torch.where(graphs, 0.0, -torch.inf).unbind(1), strict=True))
        if self.distance:
            log_edges["distance"] = self.distance(vectors)
        encoded = [egcn(vectors, log_edges[graph]) for graph, egcn in self.egcns.items()]
        fused = torch.stack(encoded).sum(dim=0) if encoded else vectors  # Eq. 10
        scores: Tensor = self.scorer(self.lstm(fused) + vectors)  # Eq. 11, 12 and 13
        return scores.squeeze(-1).float()

    def score(self, vectors: Sequence[Tensor], graphs: Sequence[Array]) -> list[Tensor]:
        """Run `forward` on clips of any sizes, in one batch for each size."""
        scores: dict[int, Tensor] = {}
        for size in sorted(set(map(len, vectors))):
            alike = [number for number, each in enumerate(vectors) if len(each) == size]
            stacked = torch.stack([vectors[number] for number in alike])
            edges = torch.from_numpy(np.stack([graphs[number] for number in alike]))
            scores.update(zip(alike, self(stacked, edges.to(stacked.device)), strict=True))
        return [scores[number] for number in range(len(vectors))]
