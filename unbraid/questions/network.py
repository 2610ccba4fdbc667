"""The network's arithmetic. Training overrides the methods that NumPy and torch do not share.

A convolution over word vectors gives each message a vector. A layer then compares the subject with
each of its other messages, and the largest value of each unit over those messages is what counts.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from unbraid.questions.features import BEFORE, Inputs
from unbraid.questions.words import Vocabulary

WEIGHTS = "questions.safetensors"


class Network:
    """It computes in 64 bits, so that the size of a batch changes no result beyond rounding."""

    def __init__(self, tensors: Mapping[str, Any]) -> None:
        self.vocabulary = Vocabulary(tensors["keys"])
        self._vectors = tensors["vectors"]
        self._weights = {
            name: each.astype(np.float64) for name, each in tensors.items() if "." in name
        }
        # The convolution is faster in 32 bits, which are exact for whole numbers up to 2**24.
        # So its weights are rounded to whole steps, such that no sum over bytes exceeds that.
        kernel = self._weights["trigram.weight"]
        self._kernel_step = abs(kernel).sum(0) / 2**16
        self._kernel = (kernel / self._kernel_step).round().astype(np.float32)

    @classmethod
    def load(cls, folder: Path) -> "Network":
        return cls(load_file(folder / WEIGHTS))

    def asks(self, inputs: Inputs) -> Any:
        """Return the log-odds of each subject's roles. The first is to ask a question."""
        subject, compared = self._compare("window", inputs)
        before, after = self.largest(compared[:, :BEFORE]), self.largest(compared[:, BEFORE:])
        return self.linear("asks", self._layer("context", subject, before, after))

    def judges(self, inputs: Inputs) -> tuple[Any, Any, Any]:
        """Return scores of the statuses, of each message as the best answer, and as any answer."""
        subject, compared = self._compare("case", inputs)
        reply = compared[np.arange(len(compared))[:, None], inputs.replies]
        in_order = self._layer("order", compared, reply, self.largest_so_far(compared))
        in_order = in_order * inputs.present[..., None]
        whole = self._layer("whole", subject, self.largest(compared), self.largest(in_order))
        best, real = self.linear("best", in_order), self.linear("real", compared)
        return self.linear("status", whole), best[..., 0], real[..., 0]

    def _compare(self, name: str, inputs: Inputs) -> tuple[Any, Any]:
        messages = self._layer("message", self.texts(inputs).clip(min=0), inputs.traits)
        subject = messages[inputs.subjects]
        compared = self.linear(f"{name}_pair", inputs.pairs)
        others = self.rows(self.linear(f"{name}_other", messages), inputs.others)
        # The gate lets the subject decide which units of the other messages matter.
        others *= (1 + self.linear(f"{name}_gate", subject))[:, None]
        compared += others
        compared += self.linear(f"{name}_subject", subject)[:, None]
        return subject, compared.clip(min=0) * inputs.present[..., None]

    def _layer(self, name: str, *parts: Any) -> Any:
        return self.linear(name, self.joined(parts)).clip(min=0)

    def linear(self, name: str, values: Any) -> Any:
        sums = values.reshape(-1, values.shape[-1]) @ self._weights[f"{name}.weight"]
        sums += self._weights[f"{name}.bias"]
        return sums.reshape(*values.shape[:-1], -1)

    def texts(self, inputs: Inputs) -> Any:
        """Return each unit's largest value over the trigrams of each message."""
        vectors = self._vectors[inputs.words].astype(np.float32)
        sums = self.rows(vectors, inputs.trigrams).reshape(len(inputs.trigrams), -1) @ self._kernel
        largest = np.maximum.reduceat(sums, inputs.lengths.cumsum() - inputs.lengths)
        return largest * self._kernel_step + self._weights["trigram.bias"]

    def rows(self, values: Any, places: Any) -> Any:
        return values.take(places, 0)

    def joined(self, parts: tuple[Any, ...]) -> Any:
        return np.concatenate(parts, -1)

    def largest(self, values: Any) -> Any:
        return values.max(1)

    def largest_so_far(self, values: Any) -> Any:
        return np.maximum.accumulate(values, 1)
