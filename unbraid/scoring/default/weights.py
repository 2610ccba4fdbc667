"""A trained model's folder: `model.json`, which describes it, and `weights.safetensors`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from safetensors.numpy import load_file, save

from unbraid.core.deadline import Deadline
from unbraid.core.tape import Records
from unbraid.scoring.default.compiled import names
from unbraid.scoring.default.graph import GRAPH
from unbraid.scoring.default.network import as_network, parts_of
from unbraid.scoring.default.pairs import PAIR
from unbraid.scoring.default.traits import TRAITS
from unbraid.scoring.default.words import IDF_SIZE
from unbraid.scoring.folder import describe, loading

SHIPPED = Path(__file__).with_name("shipped")

_KIND, _FORMAT = "default", 1
_FEATURES = {"traits": names(TRAITS), "pair": names(PAIR), "graph": names(GRAPH)}


@dataclass(frozen=True)
class Weights:
    idf: Records
    shortlister: Records
    ranker: Records
    deadline: Deadline
    #: How it was trained and how it scored, for people to read.
    about: dict[str, Any]

    def save(self, folder: Path) -> None:
        tensors = {"idf": self.idf}
        for name, network in (("shortlister", self.shortlister), ("ranker", self.ranker)):
            tensors |= {f"{name}.{part}": array for part, array in parts_of(network).items()}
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
            tensors = load_file(folder / "weights.safetensors")
            if tensors["idf"].shape != (IDF_SIZE,) or tensors["idf"].dtype != np.uint8:
                raise ValueError("its idf table has the wrong size")
            shortlister, ranker = _networks(tensors)
            deadline = Deadline(description["lookahead"], description["max_wait"])
            return cls(tensors["idf"], shortlister, ranker, deadline, description["about"])


def _networks(tensors: dict[str, Records]) -> list[Records]:
    """Compiled code does not check its indices, so the shapes are checked here."""
    traits, pairs, graph = map(len, _FEATURES.values())
    narrow, (first, second) = len(tensors["shortlister.output"]), tensors["ranker.second"].shape
    shapes = {
        "shortlister": {
            "child": (traits, narrow),
            "fixed": (pairs, narrow),
            "first_bias": (narrow,),
            "output": (narrow,),
        },
        "ranker": {
            "child": (traits, first),
            "fixed": (traits + pairs, first),
            "graph": (graph, first),
            "first_bias": (first,),
            "second": (first, second),
            "second_bias": (second,),
            "output": (second,),
        },
    }
    networks = []
    for name, expected in shapes.items():
        parts = {part: tensors[f"{name}.{part}"] for part in expected}
        if {part: array.shape for part, array in parts.items()} != expected:
            raise ValueError(f"its {name} has the wrong shape")
        if not all(np.isfinite(array).all() for array in parts.values()):
            raise ValueError(f"its {name} has weights that are not finite")
        networks.append(as_network(parts))
    return networks
