"""A trained model's folder: `model.json`, which describes it, and `weights.safetensors`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

import msgspec
import numpy as np
from safetensors.numpy import load_file, save

from unbraid.core.buffer import Array
from unbraid.core.deadline import Deadline
from unbraid.scoring.default.features import FEATURES, match_rows
from unbraid.scoring.default.lexicon import act_shapes, as_lexicon
from unbraid.scoring.default.meaning import DIMENSIONS
from unbraid.scoring.default.network import as_record, parts_of
from unbraid.scoring.default.words import IDF_SIZE
from unbraid.scoring.folder import loading, write_description

#: The folders of the models that come with the package, by name.
SHIPPED = {name: Path(__file__).with_name("shipped") / name for name in ("default", "fast")}

_KIND, _FORMAT = "default", 2
#: The layers that read features, and the groups of features that their rows stand for.
_INPUTS = {
    "lexicon.child": ["traits"],
    "shortlister.child": ["traits"],
    "shortlister.fixed": ["pair"],
    "ranker.child": ["traits"],
    "ranker.fixed": ["traits", "pair"],
    "ranker.graph": ["graph"],
}
_Odds = Annotated[float, msgspec.Meta(ge=0.001, le=1000)]
_Probability = Annotated[float, msgspec.Meta(ge=0, le=1)]


class Decoding(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """How the networks' scores become links."""

    #: The odds that a message starts a thread are multiplied by this.
    new_thread_odds: _Odds
    #: They are also multiplied by (1 + the size of the thread it would join) to this power.
    size_power: Annotated[float, msgspec.Meta(ge=-2, le=2)]
    #: A candidate is ranked only if the shortlister gives it this probability or more.
    shortlist_from: _Probability = 0.005
    #: A first link with this confidence is settled at once, as later messages seldom move it.
    sure_from: _Probability = 0.8


@dataclass(frozen=True)
class Weights:
    lexicon: Array
    shortlister: Array
    ranker: Array
    deadline: Deadline
    decoding: Decoding
    #: How the model was trained and how it scored, for people to read.
    about: dict[str, Any]

    def save(self, folder: Path) -> None:
        tensors = {
            f"{name}.{part}": array
            for name in ("lexicon", "shortlister", "ranker")
            for part, array in parts_of(getattr(self, name)).items()
        }
        description = {
            "lookahead": self.deadline.lookahead,
            "max_wait": self.deadline.max_wait,
            "decoding": msgspec.to_builtins(self.decoding),
            "about": self.about,
            "features": FEATURES,
        }
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "weights.safetensors").write_bytes(save(tensors))
        write_description(folder, _KIND, _FORMAT, description)

    @classmethod
    def load(cls, folder: Path) -> Self:
        with loading(folder, _KIND, _FORMAT) as description:
            tensors = load_file(folder / "weights.safetensors")
            for name, groups in _INPUTS.items():
                if name in tensors:
                    tensors[name] = match_rows(tensors[name], groups, description["features"])
            if description["format"] == 1:
                tensors |= _missing_from_format_1(tensors)
                description["decoding"] = {"new_thread_odds": 0.6, "size_power": 0}
            records = [_checked(name, shapes, tensors) for name, shapes in _shapes(tensors).items()]
            lexicon, shortlister, ranker = records
            deadline = Deadline(description["lookahead"], description["max_wait"])
            decoding = msgspec.convert(description["decoding"], Decoding)
            return cls(lexicon, shortlister, ranker, deadline, decoding, description["about"])


def _missing_from_format_1(tensors: dict[str, Array]) -> dict[str, Array]:
    """Return empty stand-ins for what format 1 lacks: word vectors and the new-thread layer."""
    lexicon = parts_of(as_lexicon(tensors["idf"]))
    return {f"lexicon.{part}": array for part, array in lexicon.items()} | {
        "ranker.start": np.zeros((2 * len(tensors["ranker.output"]), 1), np.float32),
        "ranker.start_bias": np.zeros(1, np.float32),
        "ranker.start_output": np.zeros(1, np.float32),
    }


def _shapes(tensors: dict[str, Array]) -> dict[str, dict[str, tuple[int, ...]]]:
    traits, pairs, graph = map(len, FEATURES.values())
    words, narrow = max(len(tensors["lexicon.keys"]), 1), len(tensors["shortlister.output"])
    (first, second), start = tensors["ranker.second"].shape, len(tensors["ranker.start_output"])
    return {
        "lexicon": {
            "idf": (IDF_SIZE,),
            "keys": (words,),
            "vectors": (words, DIMENSIONS),
            **act_shapes(len(tensors["lexicon.first_bias"])),
        },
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
            "start": (2 * second, start),
            "start_bias": (start,),
            "start_output": (start,),
        },
    }


def _checked(name: str, shapes: dict[str, tuple[int, ...]], tensors: dict[str, Array]) -> Array:
    """Compiled code does not check its indices, so the shapes are checked here."""
    parts = {part: tensors[f"{name}.{part}"] for part in shapes}
    types = {"idf": np.uint8, "keys": np.uint32, "vectors": np.int8}
    for part, array in parts.items():
        if array.shape != shapes[part] or array.dtype != types.get(part, np.float32):
            raise ValueError(f"its {name}.{part} has the wrong shape or type")
        if array.dtype == np.float32 and not np.isfinite(array).all():
            raise ValueError(f"its {name} has weights that are not finite")
    return as_record(parts)
