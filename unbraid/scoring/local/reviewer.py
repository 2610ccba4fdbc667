"""The local reviewer's implementation of the cascade's `Reviewer` interface, and its folder."""

from collections import OrderedDict
from concurrent.futures import Future
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
from safetensors.numpy import load_file

from unbraid.core.buffer import Array
from unbraid.core.scorer import Prediction, ScoreRequest
from unbraid.scoring.cascade import TIMEOUT
from unbraid.scoring.folder import loading
from unbraid.scoring.local import network
from unbraid.scoring.local.encoder import Encoder
from unbraid.scoring.local.excerpt import FEATURES, REACH, excerpt_around
from unbraid.scoring.neural.queue import BatchQueue, Limits

KIND, FORMAT = "local-reviewer", 1
SHIPPED = Path(__file__).with_name("shipped")
WEIGHTS = "weights.safetensors"
#: These limits count characters. Most of an excerpt is cached, so a delay would gain nothing.
_LIMITS = Limits(budget=65_536, capacity=4_194_304, delay=0)
#: This many messages' vectors are cached (about 25 MB), since a message is in many excerpts.
_CACHED = 8192


class Description(msgspec.Struct, frozen=True):
    #: The pretrained model, the layers that are used, and how many tokens of a message it reads.
    base: str
    layers: Annotated[list[Annotated[int, msgspec.Meta(ge=1)]], msgspec.Meta(min_length=1)]
    max_tokens: Annotated[int, msgspec.Meta(ge=3, le=512)]
    review_below: Annotated[float, msgspec.Meta(ge=0, le=1)]
    #: The odds that a reviewed message starts a thread are multiplied by this.
    new_thread_odds: Annotated[float, msgspec.Meta(ge=0.001, le=1000)]
    features: list[str]


class LocalReviewer:
    reach, timeout = REACH, TIMEOUT

    def __init__(self, folder: Path, name: str) -> None:
        with loading(folder, KIND, FORMAT) as loaded:
            self._description = about = msgspec.convert(loaded, Description)
            if about.features != list(FEATURES):
                raise ValueError("its features differ from those of this version")
            self._weights = load_file(folder / WEIGHTS)
            self._encoder = Encoder(about.base, about.layers, about.max_tokens)
            # A trial run reveals any weight that is missing, has the wrong shape or is not finite.
            trial = self._revised(self._encoder.encode([""]), np.ones((1, len(FEATURES))), [1.0])
            if not np.isfinite(trial).all():
                raise ValueError("it has weights that are not finite")
        self.review_below = about.review_below
        self._name = name
        self._queue = BatchQueue(self._cached_vectors, _LIMITS)
        self._cache: OrderedDict[int, Array] = OrderedDict()  # keyed by hash, so it holds no text

    def review(self, request: ScoreRequest[Any]) -> Future[list[Prediction]]:
        window, [position], [to_review] = request.window, request.positions, request.to_review
        texts, features = excerpt_around(window, position, to_review)

        def postprocess(vectors: list[Array]) -> list[Prediction]:
            odds = self._revised(np.stack(vectors), features, list(to_review.probabilities))
            return [Prediction(to_review.distances, odds.tolist(), self._name)]

        return self._queue.submit(texts, postprocess)

    def _revised(self, vectors: Array, features: Array, odds: list[float]) -> Array:
        present, first = np.ones((1, len(features)), np.float32), np.array([odds])
        [scores] = network.scores(np, self._weights, vectors[None], features[None], present, first)
        starts = features[: len(odds), FEATURES.index("is_itself")]
        revised: Array = np.exp(scores - scores.max()) * self._description.new_thread_odds**starts
        revised /= revised.sum()
        return revised

    def _cached_vectors(self, texts: list[str]) -> list[Array]:
        if new := [*dict.fromkeys(text for text in texts if hash(text) not in self._cache)]:
            self._cache.update(zip(map(hash, new), self._encoder.encode(new), strict=True))
        for text in texts:
            self._cache.move_to_end(hash(text))
        vectors = [self._cache[hash(text)] for text in texts]
        while len(self._cache) > _CACHED:
            self._cache.popitem(last=False)
        return vectors
