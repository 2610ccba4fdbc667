"""What `--model` and `--review` can name."""

import re
from pathlib import Path
from typing import Any

from unbraid.core.errors import InputError
from unbraid.core.scorer import Scorer
from unbraid.extras import require
from unbraid.scoring.baselines import PreviousMessage
from unbraid.scoring.default.model import DefaultModel
from unbraid.scoring.default.weights import SHIPPED, Weights
from unbraid.scoring.folder import DESCRIPTION, kind_of
from unbraid.scoring.panel import Panel, Reviewer, SlowModel

DEFAULT = "default"
_BERT = "bert"
_GAP = re.compile(r"gap(?::(\d{1,9}(?:\.\d+)?))?")
_GAP_MINUTES = 30


def load_model(
    model: str | Path = DEFAULT, review: str | Path | None = None, review_below: float | None = None
) -> Scorer[Any]:
    if review_below is not None:
        if review is None:
            raise InputError("a confidence to review below needs a reviewer, such as 'bert'")
        if not 0 <= review_below <= 1:
            raise InputError(f"review_below must be from 0 to 1, not {review_below}")
    first = _load_first(model)
    if not (review or isinstance(first, SlowModel)):
        return first
    quick = _load_first(DEFAULT) if isinstance(first, SlowModel) else first
    return Panel(first, quick, _load_reviewer(review) if review else None, review_below)


def _load_first(model: str | Path) -> Scorer[Any]:
    if model == DEFAULT:
        return DefaultModel(Weights.load(SHIPPED), DEFAULT)
    if model == "previous":
        return PreviousMessage("previous")
    if isinstance(model, str) and (gap := _GAP.fullmatch(model)):
        return PreviousMessage("gap", 60 * float(gap[1] or _GAP_MINUTES))
    folder = Path(model).expanduser()
    if not (folder / DESCRIPTION).is_file():
        untrained = f"train one with 'unbraid train --kind {model}', and give its folder"
        hints = {
            _BERT: "it is a reviewer, for --review",
            "dihrl": untrained,
            "dihrl-narrow": untrained,
        }
        choices = f"give default, previous, gap[:MINUTES], or a folder with a {DESCRIPTION}"
        raise InputError(f"unknown model '{model}': {hints.get(str(model), choices)}")
    name, kind = f"model:{folder.resolve().name}", kind_of(folder)
    if kind == "reviewer":
        raise InputError(f"{folder}: it holds a reviewer, which is for --review")
    if kind == "dihrl":
        require("neural", "DiHRL", "torch", "transformers")
        from unbraid.scoring.dihrl.model import load

        return load(folder, name)
    return DefaultModel(Weights.load(folder), name)


def _load_reviewer(review: str | Path) -> Reviewer:
    folder = Path(review).expanduser()
    if review != _BERT and not ((folder / DESCRIPTION).is_file() and kind_of(folder) == "reviewer"):
        raise InputError(
            f"unknown reviewer '{review}': give {_BERT}, or a folder from "
            "'unbraid train --kind reviewer'"
        )
    require("neural", "review", "torch", "transformers", "peft")
    from unbraid.scoring.review import reviewer

    if review == _BERT:
        return reviewer.BertReviewer(reviewer.SHIPPED, f"review:{_BERT}")
    return reviewer.BertReviewer(folder, f"review:{folder.resolve().name}")
