"""A pretrained multilingual sentence encoder, run in NumPy. Texts that mean the same lie close."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from unbraid.core.buffer import Array
from unbraid.scoring.hub import file_of
from unbraid.scoring.local.encoder import _ROLES, Encoder, _gelu

MAX_TOKENS = 96
_WORDS = "embeddings.word_embeddings.weight"
#: XLM-RoBERTa numbers the positions of its tokens from this.
_FIRST_POSITION = 2


class SentenceEncoder(Encoder):
    """An XLM-RoBERTa with bfloat16 weights, whose first token's vector stands for the text."""

    def __init__(self, model: str) -> None:
        config = json.loads(file_of(model, "config.json").read_bytes())
        self._heads, self._epsilon = config["num_attention_heads"], config["layer_norm_eps"]
        self._depth = config["num_hidden_layers"]
        weights = _map_weights(file_of(model, "model.safetensors"))
        self._words = weights.pop(_WORDS)  # This is most of the file, and few rows are ever read.
        self._weights = {name: _widen(each) for name, each in weights.items()}
        self._tokeniser = Tokenizer.from_file(str(file_of(model, "tokenizer.json")))
        self._tokeniser.no_padding()
        self._tokeniser.enable_truncation(MAX_TOKENS)
        self._tokeniser.encode_special_tokens = True  # In chat, "</s>" is ordinary text.

    def encode(self, texts: Sequence[str]) -> Array:
        """Return a vector of length 1 for each text."""
        ids = [self._tokeniser.encode(each.encode(errors="replace").decode()).ids for each in texts]
        starts = np.cumsum([0, *map(len, ids[:-1])])
        places = np.concatenate([np.arange(len(each)) for each in ids]) + _FIRST_POSITION
        tokens = _widen(self._words[np.concatenate(ids)])
        tokens += self._weights["embeddings.position_embeddings.weight"][places]
        tokens += self._weights["embeddings.token_type_embeddings.weight"][0]
        tokens = self._normalise("embeddings.", tokens)
        for number in range(self._depth):
            layer = f"encoder.layer.{number}."
            roles = [self._linear(f"{layer}attention.self.{role}", tokens) for role in _ROLES]
            seen = np.concatenate([*map(self._attend, np.split(np.stack(roles), starts[1:], 1))])
            if number == self._depth - 1:
                seen, tokens = seen[starts], tokens[starts]
            tokens = self._add(f"{layer}attention.output.", seen, tokens)
            inner = _gelu(self._linear(f"{layer}intermediate.dense", tokens))
            tokens = self._add(f"{layer}output.", inner, tokens)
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
