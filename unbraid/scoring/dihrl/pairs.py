"""Encodes each message of a clip, paired with the current message, as a vector v_ci (§4.1)."""

from collections import deque
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from unbraid.core.buffer import Array, RecordBuffer
from unbraid.core.message import Message
from unbraid.scoring.default.lexicon import as_lexicon
from unbraid.scoring.default.pairs import PAIR, describe_pairs
from unbraid.scoring.default.rows import RowReader
from unbraid.scoring.default.scales import as_matrix, names
from unbraid.scoring.default.traits import STEP, TRAITS
from unbraid.scoring.default.words import IDF_SIZE
from unbraid.scoring.dihrl.clip import Clip
from unbraid.scoring.neural.encoder import PairEncoder, Tokens, by_length

_PAIR, _TRAITS = len(names(PAIR)), len(names(TRAITS))


class TextState:
    def __init__(self, size: int) -> None:
        self.texts: deque[str] = deque(maxlen=size)

    def read(self, message: Message, clock: float) -> None:
        self.texts.append(message.text)

    def pairs(self, clip: Clip, known: int = 0) -> list[tuple[str, str]]:
        """Return (u_i, u_c) for each message of the clip after the first `known` (Eq. 4)."""
        current = self.texts[clip.at]
        return [(self.texts[other], current) for other in range(clip.first + known, clip.last + 1)]


class TextPairs(nn.Module):
    """The paper's pair encoder, which gives a transformer's vector for [CLS] (Eq. 6)."""

    def __init__(self, name: str | Path, max_tokens: int) -> None:
        super().__init__()
        self.encoder = PairEncoder(name, max_tokens)
        self.width = self.encoder.width

    def encode(self, batch: list[Tokens]) -> Tensor:
        vectors: Tensor = self.encoder(batch)
        return vectors[:, 0].to(torch.float32, copy=True)  # a view would keep all tokens alive

    def forward(self, clips: Sequence[tuple[TextState, Clip]]) -> Tensor:
        pairs = self.encoder.tokenise([each for state, clip in clips for each in state.pairs(clip)])
        return by_length(self.encode, pairs, self.encoder.transformer.device)


class FeatureState:
    """Holds each message's traits, and its pair features with the ω before it."""

    def __init__(self, lexicon: Array, window: int, size: int) -> None:
        self._reader = RowReader(lexicon, size)
        self._bands = RecordBuffer(np.dtype([("pairs", np.float16, (window + 1, _PAIR))]), size)

    def read(self, message: Message, clock: float) -> None:
        self._reader.read(message, clock)
        band, rows = self._bands.extend()[-1]["pairs"], self._reader.rows.records
        if message.kind != "system":  # A system line has no features.
            distances, pairs, _ = describe_pairs(rows, len(rows) - 1)
            near = distances < len(band)  # A pair that is not a candidate stays all 0.
            band[distances[near]] = as_matrix(pairs)[near]

    def features(self, clip: Clip) -> Array:
        """Return a row for each message of the clip. In each pair, the later one is the child."""
        nodes = np.arange(clip.first, clip.last + 1)
        later = (nodes > clip.at)[:, None]
        pairs = self._bands.records["pairs"][np.maximum(nodes, clip.at), abs(nodes - clip.at)]
        traits = self._reader.rows.records["traits"][clip.span] * np.float32(STEP)
        own = np.broadcast_to(traits[clip.at - clip.first], (clip.size, _TRAITS))
        return np.concatenate([own, traits, pairs, later], axis=1, dtype=np.float32)


class FeaturePairs(nn.Module):
    """A pair encoder that suits a CPU: one layer over the default model's features."""

    idf: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width
        self.register_buffer("idf", torch.zeros(IDF_SIZE, dtype=torch.uint8))
        self.layer = nn.Linear(2 * _TRAITS + _PAIR + 1, width)

    @cached_property
    def lexicon(self) -> Array:
        """A lexicon without word vectors. It is cached, so read it only after `idf` is filled."""
        return as_lexicon(self.idf.cpu().numpy())

    def forward(self, clips: Sequence[tuple[FeatureState, Clip]]) -> Tensor:
        features = np.concatenate([state.features(clip) for state, clip in clips])
        return torch.relu(self.layer(torch.from_numpy(features).to(self.idf.device)))
