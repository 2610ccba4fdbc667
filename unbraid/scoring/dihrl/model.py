"""DiHRL as a `Scorer`, and its folder: `model.json`, `weights.safetensors` and any `encoder/`."""

import warnings
from collections.abc import Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from safetensors.torch import load_file
from safetensors.torch import save as to_bytes
from torch import Tensor

from unbraid.core.buffer import Array
from unbraid.core.deadline import Deadline
from unbraid.core.scorer import Prediction, Scorer, ScoreRequest
from unbraid.core.window import Window
from unbraid.scoring.cascade import SlowModel
from unbraid.scoring.default.features import match_rows
from unbraid.scoring.default.pairs import PAIR
from unbraid.scoring.default.scales import MAX_DISTANCE, names
from unbraid.scoring.default.traits import TRAITS
from unbraid.scoring.dihrl.clip import Clip
from unbraid.scoring.dihrl.network import ClipState, Network
from unbraid.scoring.dihrl.pairs import TextPairs, TextState
from unbraid.scoring.dihrl.settings import FEATURES, Architecture
from unbraid.scoring.folder import loading, write_description
from unbraid.scoring.neural.device import LIMITS, best_device, finite, serving
from unbraid.scoring.neural.encoder import Tokens
from unbraid.scoring.neural.queue import BatchQueue

KIND, _FORMAT = "dihrl", 1
_FEATURE_NAMES = {"traits": names(TRAITS), "pair": names(PAIR)}


class _View(NamedTuple):
    """What one message's prediction needs from the window, apart from its pairs."""

    clip: Clip
    graphs: Array


class Dihrl(Scorer[ClipState]):
    """DiHRL that answers at once. It is quick enough for that on the default model's features."""

    sees_settling = True  # the partial-reply graph has only the links that are settled
    nodes_back = 0

    def __init__(self, network: Network, name: str) -> None:
        self.network = network.eval()
        self.deadline = Deadline(network.shape.lookahead, network.shape.max_wait)
        self.reach = MAX_DISTANCE if network.shape.encoder == FEATURES else network.shape.window
        self.history = 3 * self.reach  # as for the default model
        self._name = name
        self._device = next(network.parameters()).device

    def new_state(self, size: int) -> ClipState:
        return self.network.new_state(size)

    def score(self, request: ScoreRequest[ClipState]) -> list[Prediction]:
        views = [self._view(request.window, position) for position in request.positions]
        clips = [(request.window.state.pairs, view.clip) for view in views]
        with serving(self._device):
            vectors = self.network.pairs(clips).split([view.clip.size for view in views])
            return self._predict(views, vectors)

    def _view(self, window: Window[ClipState], position: int) -> _View:
        shape = self.network.shape
        later = min(window.end - 1 - position, shape.lookahead)
        clip = Clip.around(position - window.start, shape.window, later)
        links = window.links[clip.span]
        distances = np.where(links["settled"], links["distance"], 0)
        return _View(clip, window.state.relations.graphs(clip, distances))

    def _predict(self, views: list[_View], vectors: Sequence[Tensor]) -> list[Prediction]:
        scores, predictions = self.network.score(vectors, [view.graphs for view in views]), []
        for view, each in zip(views, scores, strict=True):
            candidates = view.clip.candidates(self.network.shape.window)
            odds = finite(each[list(candidates)]).softmax(dim=0)  # Eq. 14
            predictions.append(Prediction(range(len(candidates)), odds.tolist(), self._name))
        return predictions


class TextDihrl(Dihrl, SlowModel):
    """DiHRL on a transformer. It answers through the batching queue, and caches pairs' vectors."""

    def __init__(self, network: Network, name: str) -> None:
        super().__init__(network, name)
        assert isinstance(network.pairs, TextPairs)
        self._pairs = network.pairs
        self._queue = BatchQueue(self.encode, LIMITS[self._device.type])

    def ask(self, request: ScoreRequest[ClipState]) -> Future[list[Prediction]]:
        window, state = request.window, request.window.state
        assert isinstance(state.pairs, TextState)
        state.vectors = {
            position: state.vectors.get(position, [])
            for position in {*state.vectors, *request.positions}
            if window.is_provisional(position)
        }
        views = [self._view(window, position) for position in request.positions]
        caches = [state.vectors[position] for position in request.positions]
        copies = [list(cache) for cache in caches]  # An abandoned request may still write a cache.
        pairs = [
            pair
            for view, vectors in zip(views, copies, strict=True)
            for pair in state.pairs.pairs(view.clip, len(vectors))
        ]

        def postprocess(encoded: list[Tensor]) -> list[Prediction]:
            new = iter(encoded)
            for view, vectors, cache in zip(views, copies, caches, strict=True):
                vectors += [next(new) for _ in range(view.clip.size - len(vectors))]
                cache[:] = vectors
            with serving(self._device):
                return self._predict(views, [torch.stack(vectors) for vectors in copies])

        return self._queue.submit(self._pairs.encoder.tokenise(pairs), postprocess)

    def encode(self, batch: list[Tokens]) -> list[Tensor]:
        with serving(self._device):
            return [row.clone() for row in self._pairs.encode(batch)]  # copies, freed one by one


def to_device(network: Network) -> Network:
    device = best_device()
    if device.type == "cpu" and network.shape.encoder != FEATURES:
        warning = "torch sees no GPU, and DiHRL on a transformer is slow on a CPU"
        warnings.warn(warning, stacklevel=1)
    return network.to(device)


def save(network: Network, folder: Path, about: dict[str, Any]) -> None:
    description = {"architecture": network.shape.model_dump(include={*Architecture.model_fields})}
    if isinstance(network.pairs, TextPairs):
        network.pairs.encoder.save(folder / "encoder")
    else:
        description["features"] = _FEATURE_NAMES
    (folder / "weights.safetensors").write_bytes(to_bytes(_own_tensors(network)))
    write_description(folder, KIND, _FORMAT, description | {"about": about})


def load(folder: Path, name: str) -> Dihrl:
    with loading(folder, KIND, _FORMAT) as description:
        shape = Architecture.model_validate(description["architecture"])
        network = Network(shape, folder.resolve() / "encoder")
        tensors = load_file(folder / "weights.safetensors")
        if shape.encoder == FEATURES:
            weights = tensors["pairs.layer.weight"].numpy().T  # The last row is the `later` flag's.
            rows = match_rows(weights[:-1], ["traits", "traits", "pair"], description["features"])
            tensors["pairs.layer.weight"] = torch.tensor(np.concatenate([rows, weights[-1:]]).T)
        if tensors.keys() != _own_tensors(network).keys():
            raise ValueError("its weights do not fit its architecture")
        if not all(each.isfinite().all() for each in tensors.values()):
            raise ValueError("it has weights that are not finite")
        network.load_state_dict(tensors, strict=False)
    if shape.encoder == FEATURES:
        return Dihrl(network, name)  # so narrow a network is quicker on the CPU
    return TextDihrl(to_device(network), name)


def _own_tensors(network: Network) -> dict[str, Tensor]:
    """Return copies, since on a GPU the LSTM's weights share memory, which safetensors refuses."""
    tensors = network.state_dict().items()
    return {name: each.cpu().clone() for name, each in tensors if ".encoder." not in name}
