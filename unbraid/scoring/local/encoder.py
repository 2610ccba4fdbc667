"""A pretrained BERT, run in NumPy. It turns each text into one vector."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from unbraid.core.buffer import Array
from unbraid.scoring.hub import file_of

WORDS = "embeddings.word_embeddings.weight"
_ROLES = ("query", "key", "value")


class Bert:
    """The layers of a BERT. The tokens of all texts go through each as one matrix, unpadded."""

    def __init__(
        self, model: str, config: Mapping[str, Any], weights: Mapping[str, Array], max_tokens: int
    ) -> None:
        self._heads, self._epsilon = config["num_attention_heads"], config["layer_norm_eps"]
        self._weights = weights
        self._tokeniser = Tokenizer.from_file(str(file_of(model, "tokenizer.json")))
        self._tokeniser.no_padding()
        self._tokeniser.enable_truncation(max_tokens)
        self._tokeniser.encode_special_tokens = True  # In chat, "</s>" is ordinary text.

    def _tokenise(self, texts: Sequence[str]) -> tuple[Array, Array, Array]:
        """Return every token's id and its place in its text, and where each text starts."""
        ids = [self._tokeniser.encode(each.encode(errors="replace").decode()).ids for each in texts]
        places = np.concatenate([np.arange(len(each)) for each in ids])
        return np.concatenate(ids), places, np.cumsum([0, *map(len, ids[:-1])])

    def _embed(self, words: Array, places: Array) -> Array:
        words += self._weights["embeddings.position_embeddings.weight"][places]
        words += self._weights["embeddings.token_type_embeddings.weight"][0]
        return self._normalise("embeddings.", words)

    def _layer(self, number: int, tokens: Array, starts: Array, only_first: bool = False) -> Array:
        """With `only_first`, the output has only the first token of each text."""
        layer = f"encoder.layer.{number}."
        roles = [self._linear(f"{layer}attention.self.{role}", tokens) for role in _ROLES]
        seen = np.concatenate([*map(self._attend, np.split(np.stack(roles), starts[1:], axis=1))])
        if only_first:
            seen, tokens = seen[starts], tokens[starts]
        tokens = self._add(f"{layer}attention.output.", seen, tokens)
        inner = _gelu(self._linear(f"{layer}intermediate.dense", tokens))
        return self._add(f"{layer}output.", inner, tokens)

    def _attend(self, roles: Array) -> Array:
        length = roles.shape[1]
        query, key, value = roles.reshape(3, length, self._heads, -1).transpose(0, 2, 1, 3)
        scores = query @ key.mT * query.shape[-1] ** -0.5
        odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
        seen: Array = odds @ value / odds.sum(axis=-1, keepdims=True)
        return seen.transpose(1, 0, 2).reshape(length, -1)

    def _add(self, name: str, inputs: Array, tokens: Array) -> Array:
        return self._normalise(name, tokens + self._linear(f"{name}dense", inputs))

    def _linear(self, name: str, inputs: Array) -> Array:
        outputs: Array = inputs @ self._weights[f"{name}.weight"].T
        outputs += self._weights[f"{name}.bias"]
        return outputs

    def _normalise(self, name: str, tokens: Array) -> Array:
        centred: Array = tokens - tokens.mean(axis=1, keepdims=True)
        centred /= np.sqrt(centred.var(axis=1, keepdims=True) + self._epsilon)
        centred *= self._weights[f"{name}LayerNorm.weight"]
        centred += self._weights[f"{name}LayerNorm.bias"]
        return centred


class Encoder(Bert):
    """`base` is a hub model or a folder. `layers` are the layers to output, counted from 1."""

    def __init__(self, base: str, layers: Sequence[int], max_tokens: int) -> None:
        config = json.loads(file_of(base, "config.json").read_bytes())
        is_bert = (config.get("model_type"), config.get("hidden_act")) == ("bert", "gelu")
        if not is_bert or config["num_hidden_layers"] < max(layers):
            raise ValueError(f"{base} is not a BERT with GELU and {max(layers)} layers or more")
        super().__init__(base, config, load_file(file_of(base, "model.safetensors")), max_tokens)
        self._layers = layers

    def encode(self, texts: Sequence[str]) -> Array:
        """Return the mean token vector of each text at each of the chosen layers."""
        ids, places, starts = self._tokenise(texts)
        tokens, means = self._embed(self._weights[WORDS][ids], places), []
        for number in range(max(self._layers)):
            tokens = self._layer(number, tokens, starts)
            if number + 1 in self._layers:
                means.append([text.mean(axis=0) for text in np.split(tokens, starts[1:])])
        return np.stack(means, axis=1)


def _gelu(values: Array) -> Array:
    """Use the tanh approximation, which is within 0.001, since NumPy has no error function."""
    curve: Array = 0.5 + 0.5 * np.tanh(values * (0.797885 + 0.0356774 * values * values))
    return values * curve
