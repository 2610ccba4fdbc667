"""The paper's layers. A tensor's dimensions are clip, message and feature."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional


class Biaffine(nn.Module):
    """Eq. 1: Biaf(h_i, h_j) = [h_i; 1]ᵀ W [h_j; 1], for every i and j."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(width + 1, width + 1))  # attention starts uniform

    def forward(self, nodes: Tensor) -> Tensor:
        extended = functional.pad(nodes, (0, 1), value=1.0)
        return extended @ self.weight @ extended.mT


class DistanceGraph(nn.Module):
    """Eq. 3, as the logarithm of each edge's weight.

    The paper prints the Gaussian term without the minus sign that Eq. 2 and its prose have. The
    softmax leaves out j = i, which then gets the self-loop of §3.2, of weight 1.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.biaffine = Biaffine(width)

    def forward(self, nodes: Tensor) -> Tensor:
        places = torch.arange(nodes.shape[1], device=nodes.device, dtype=torch.float32)
        apart = (places[:, None] - places).abs()
        gaussian = -(apart**2) / (2 * math.sqrt(2 * math.pi))
        logits: Tensor = gaussian + self.biaffine(nodes) / apart.clamp(min=1).sqrt()
        itself = apart == 0
        return logits.masked_fill(itself, -1e9).log_softmax(dim=-1).masked_fill(itself, 0.0)


class EgcnLayer(nn.Module):
    """Eq. 7 to 9."""

    def __init__(self, width: int, label_width: int) -> None:
        super().__init__()
        self.biaffine = Biaffine(width + label_width)
        self.linear = nn.Linear(2 * width + label_width, width)

    def forward(self, nodes: Tensor, log_edges: Tensor, label: Tensor) -> Tensor:
        labels = label.expand(*nodes.shape[:2], -1)
        attention = self.biaffine(torch.cat([nodes, labels], dim=-1))  # Eq. 9
        weights = (log_edges + attention).softmax(dim=-1)  # Eq. 8
        # Eq. 7. The weights sum to 1, so the sum over j can be taken inside the linear map.
        summed: Tensor = self.linear(torch.cat([nodes, weights @ nodes, labels], dim=-1))
        return summed


class Egcn(nn.Module):
    """The edge-aware graph convolutional network for one graph (§4.2)."""

    def __init__(
        self,
        width: int,
        label_width: int,
        layers: int,
        activation: Callable[[Tensor], Tensor],
        dropout: float,
    ) -> None:
        super().__init__()
        self.label = nn.Parameter(torch.randn(label_width))
        self.layers = nn.ModuleList(EgcnLayer(width, label_width) for _ in range(layers))
        self.activation = activation
        self.dropout = nn.Dropout(dropout)

    def forward(self, nodes: Tensor, log_edges: Tensor) -> Tensor:
        for layer in self.layers:
            nodes = self.dropout(self.activation(layer(nodes, log_edges, self.label)))
        return nodes


class WeightDropLstm(nn.Module):
    """Eq. 11: a BiLSTM that, in training, drops hidden-to-hidden weights for a whole pass.

    Each direction has half the width, so that Eq. 12 can add the result to v_ci.
    """

    def __init__(self, width: int, layers: int, dropout: float, recurrent_dropout: float) -> None:
        super().__init__()
        between = dropout if layers > 1 else 0.0
        self.lstm = nn.LSTM(
            width, width // 2, layers, batch_first=True, dropout=between, bidirectional=True
        )
        self.mask = nn.Dropout(recurrent_dropout)

    def forward(self, nodes: Tensor) -> Tensor:
        # A recurrence drifts in half precision, and some CPUs have no half-precision LSTM.
        with torch.autocast(nodes.device.type, enabled=False):
            if self.training:
                weights = self.lstm.named_parameters()
                dropped = {name: self.mask(each) for name, each in weights if "weight_hh" in name}
                outputs = torch.func.functional_call(self.lstm, dropped, (nodes.float(),))
            else:
                outputs = self.lstm(nodes.float())
        hidden: Tensor = outputs[0]
        return hidden
