"""A trained model's folder: `model.json`, which describes it, and `weights.safetensors`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from safetensors.numpy import load_file, save

from unbraid.core.deadline import Deadline
from unbraid.core.tape import Records
from unbraid.scoring.default.compiled import names
from unbraid.scoring.default.network import Network
from unbraid.scoring.default.pairs import PAIR
from unbraid.scoring.default.threads import GRAPH
from unbraid.scoring.default.traits import TRAITS
from unbraid.scoring.default.words import IDF_SIZE
from unbraid.scoring.folder import describe, loading

SHIPPED = Path(__file__).with_name("shipped")

_KIND, _FORMAT = "default", 1
_FEATURES = {"traits": names(TRAITS), "pair": names(PAIR), "graph": names(GRAPH)}


@dataclass(frozen=True)
class Weights:
    idf: Records
    shortlister: Network
    ranker: Network
    deadline: Deadline
    #: How it was trained and how it scored, for people to read.
    about: dict[str, Any]

    def save(self, folder: Path) -> None:
        tensors = {"idf": self.idf.astype(np.float16)}
        for name, network in (("shortlister", self.shortlister), ("ranker", self.ranker)):
            tensors |= {f"{name}.{part}": array for part, array in network._asdict().items()}
        description = {
            "lookahead": self.deadline.lookahead,
            "max_wait": self.deadline.max_wait,
            "about": self.about,
            "features": _FEATURES,
        }
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "weights.safetensors").write_bytes(save(tensors))
        describe(folder, _KIND, _FORMAT, description)

    @classmethod
    def load(cls, folder: Path) -> Self:
        with loading(folder, _KIND, _FORMAT) as description:
            if description["features"] != _FEATURES:
                raise ValueError("it was trained on other features than this version has")
            tensors = {
                name: array.astype(np.float32)
                for name, array in load_file(folder / "weights.safetensors").items()
            }
            if tensors["idf"].shape != (IDF_SIZE,):
                raise ValueError("its idf table has the wrong size")
            return cls(
                tensors["idf"],
                _network(tensors, "shortlister", graph_inputs=0),
                _network(tensors, "ranker", graph_inputs=len(_FEATURES["graph"])),
                Deadline(description["lookahead"], description["max_wait"]),
                description["about"],
            )


def _network(tensors: dict[str, Records], name: str, graph_inputs: int) -> Network:
    """Compiled code does not check its indices, so the shapes are checked here."""
    network = Network(*(tensors[f"{name}.{part}"] for part in Network._fields))
    first, second = network.second.shape
    traits, pairs = len(_FEATURES["traits"]), len(_FEATURES["pair"])
    shapes = [(inputs, first) for inputs in (traits, traits, pairs, graph_inputs)]
    if [array.shape for array in network] != [*shapes, (first,), (first, second), *[(second,)] * 2]:
        raise ValueError(f"its {name} has the wrong shape")
    if not all(np.isfinite(array).all() for array in network):
        raise ValueError(f"its {name} has weights that are not finite")
    return network
