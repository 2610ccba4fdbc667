"""What `--model` can name."""

from pathlib import Path
from typing import Any

from unbraid.core.errors import InputError
from unbraid.core.scorer import Scorer
from unbraid.scoring.default.model import DefaultModel
from unbraid.scoring.default.weights import SHIPPED, Weights

DEFAULT = "default"


def load_model(model: str | Path = DEFAULT) -> Scorer[Any]:
    """The shipped model, or a folder that `unbraid train` wrote."""
    if model == DEFAULT:
        return DefaultModel(Weights.load(SHIPPED), DEFAULT)
    folder = Path(model).expanduser()
    if not (folder / "model.json").is_file():
        raise InputError(
            f"unknown model '{model}': give '{DEFAULT}', or a folder with a model.json"
        )
    return DefaultModel(Weights.load(folder), f"model:{folder.resolve().name}")
