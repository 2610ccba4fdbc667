"""Loads the scorer that `--model` and `--review` name."""

import math
from inspect import signature
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from unbraid.config.llm import LlmSettings
from unbraid.core.errors import InputError
from unbraid.core.scorer import Scorer
from unbraid.extras import require
from unbraid.scoring import SCORERS
from unbraid.scoring.cascade import Cascade, Reviewer, SlowModel
from unbraid.scoring.default.model import DefaultModel
from unbraid.scoring.default.weights import SHIPPED, Weights
from unbraid.scoring.folder import DESCRIPTION, kind_of

if TYPE_CHECKING:
    from unbraid.scoring.llm.reviewer import LlmReviewer

DEFAULT = "default"
#: The reviewers that come with the package, and the kind of folder that each is.
_REVIEWERS = {"local": "local-reviewer", "bert": "reviewer"}


def load_model(
    model: str | Path = DEFAULT,
    review: str | Path | None = None,
    review_below: float | None = None,
    llm: LlmSettings | None = None,
    dry_run: bool = False,
) -> Scorer[Any]:
    if review_below is not None:
        if review is None:
            raise InputError("a confidence to review below needs a reviewer, such as 'local'")
        if not (isinstance(review_below, Real) and 0 <= review_below <= 1):
            raise InputError(f"review_below must be from 0 to 1, not {review_below!r}")
    if is_llm(model):
        if review:
            raise InputError(f"{model} decides every link, which leaves none to review")
        first, reviewer = _load_scorer(DEFAULT), _load_llm(model, llm, math.inf, dry_run)
        return Cascade(first, first, reviewer, deadline=reviewer.deadline)
    first = _load_scorer(model)
    if not (review or isinstance(first, SlowModel)):
        return first
    quick = _load_scorer(DEFAULT) if isinstance(first, SlowModel) else first
    if review and is_llm(review):
        reviewer = _load_llm(review, llm, review_below, dry_run)
        by_stretch = llm is not None and llm.by == "stretch"  # only a stretch needs a longer wait
        return Cascade(first, quick, reviewer, deadline=reviewer.deadline if by_stretch else None)
    return Cascade(first, quick, _load_reviewer(review) if review else None, review_below)


def is_llm(name: str | Path | None) -> bool:
    return isinstance(name, str) and name.partition(":")[0] == "llm"


def llm_of(scorer: Scorer[Any]) -> "LlmReviewer | None":
    reviewer = scorer.reviewer if isinstance(scorer, Cascade) else None
    return cast("LlmReviewer", reviewer) if hasattr(reviewer, "client") else None


def _load_llm(
    name: str | Path, settings: LlmSettings | None, review_below: float | None, dry_run: bool
) -> "LlmReviewer":
    if not (model := str(name).partition(":")[2].strip()):
        raise InputError("give the LLM's name as its server knows it, as in llm:qwen3:32b")
    require("llm", "an LLM", "openai")
    from unbraid.scoring.llm.reviewer import REVIEW_BELOW, LlmReviewer

    below = REVIEW_BELOW if review_below is None else review_below
    return LlmReviewer(model, settings or LlmSettings(), below, dry_run)


@SCORERS.register(DEFAULT)
def _load_default() -> DefaultModel:
    return DefaultModel(Weights.load(SHIPPED[DEFAULT]), DEFAULT)


@SCORERS.register("fast")
def _load_fast() -> DefaultModel:
    return DefaultModel(Weights.load(SHIPPED["fast"]), "fast")


def _means_folder(name: str) -> bool:
    """A user's folder wins over a name that a later release, or a plug-in, has come to use."""
    return name not in (DEFAULT, "previous", "gap", "bert") and Path(name, DESCRIPTION).is_file()


def _load_scorer(model: str | Path) -> Scorer[Any]:
    name, *argument = str(model).split(":", 1)
    if isinstance(model, str) and not _means_folder(model) and (make := SCORERS.get(name)):
        try:
            signature(make).bind(*argument)
        except TypeError:
            form = f"{name}, with no colon" if argument else f"{name}:TEXT"
            raise InputError(f"unknown model '{model}': give {form}") from None
        return make(*argument)
    folder = Path(model).expanduser()
    if not (folder / DESCRIPTION).is_file():
        untrained = f"train one with 'unbraid train --kind {model}', and give its folder"
        hints = {
            **dict.fromkeys(_REVIEWERS, "it is a reviewer, for --review"),
            "dihrl": untrained,
            "dihrl-narrow": untrained,
        }
        choices = f"give {', '.join(SCORERS.names())}, llm:NAME, or a folder with a {DESCRIPTION}"
        raise InputError(f"unknown model '{model}': {hints.get(str(model), choices)}")
    name, kind = f"model:{folder.resolve().name}", kind_of(folder)
    if kind in _REVIEWERS.values():
        raise InputError(f"{folder}: it holds a reviewer, which is for --review")
    if kind == "dihrl":
        require("neural", "DiHRL", "torch", "transformers")
        from unbraid.scoring.dihrl.model import load

        return load(folder, name)
    return DefaultModel(Weights.load(folder), name)


def _load_reviewer(review: str | Path) -> Reviewer:
    is_shipped = review in _REVIEWERS and not _means_folder(str(review))
    folder = None if is_shipped else Path(review).expanduser()
    if folder is None:
        name, kind = f"review:{review}", _REVIEWERS[str(review)]
    else:
        name = f"review:{folder.resolve().name}"
        kind = kind_of(folder) if (folder / DESCRIPTION).is_file() else ""
    if kind == _REVIEWERS["local"]:
        require("local", "the local reviewer", "tokenizers", "huggingface_hub")
        from unbraid.scoring.local import reviewer as local

        return local.LocalReviewer(folder or local.SHIPPED, name)
    if kind == _REVIEWERS["bert"]:
        require("neural", "review", "torch", "transformers", "peft")
        from unbraid.scoring.bert import reviewer as bert

        return bert.BertReviewer(folder or bert.SHIPPED, name)
    raise InputError(
        f"unknown reviewer '{review}': give local, bert, llm:NAME, or the folder of a reviewer "
        "from 'unbraid train'"
    )
