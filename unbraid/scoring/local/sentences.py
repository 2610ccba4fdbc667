"""A pretrained multilingual sentence encoder, run in NumPy. Texts that mean the same lie close."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from unbraid.core.buffer import Array
from unbraid.scoring.hub import file_of
from unbraid.scoring.local.encoder import WORDS, Bert

MAX_TOKENS = 96
#: XLM-RoBERTa numbers the positions of its tokens from this.
_FIRST_POSITION = 2


class SentenceEncoder(Bert):
    """An XLM-RoBERTa with bfloat16 weights, whose first token's vector stands for the text."""

    def __init__(self, model: str) -> None:
        config = json.loads(file_of(model, "config.json").read_bytes())
        weights = _map_weights(file_of(model, "model.safetensors"))
        self._words = weights.pop(WORDS)  # This is most of the file, and few rows are ever read.
        self._depth = config["num_hidden_layers"]
        widened = {name: _widen(each) for name, each in weights.items()}
        super().__init__(model, config, widened, MAX_TOKENS)

    def encode(self, texts: Sequence[str]) -> Array:
        """Return a vector of length 1 for each text."""
        ids, places, starts = self._tokenise(texts)
        tokens = self._embed(_widen(self._words[ids]), places + _FIRST_POSITION)
        for number in range(self._depth):
            tokens = self._layer(number, tokens, starts, only_first=number == self._depth - 1)
        vectors: Array = tokens / np.linalg.norm(tokens, axis=1, keepdims=True)
        return vectors


def _map_weights(path: Path) -> dict[str, Array]:
    """Map a safetensors file as 16-bit integers. The library cannot give bfloat16 to NumPy."""
    data = np.memmap(path, mode="r").view(np.ndarray)
    start = 8 + int.from_bytes(data[:8].tobytes(), "little")
    header = json.loads(data[8:start].tobytes())
    return {
        name: data[start:][slice(*entry["data_offsets"])].view("<u2").reshape(entry["shape"])
        for name, entry in header.items()
        if entry.get("dtype") == "BF16"
    }


def _widen(halves: Array) -> Array:
    """A bfloat16 is the upper half of a float32."""
    return (halves.astype(np.uint32) << 16).view(np.float32)
