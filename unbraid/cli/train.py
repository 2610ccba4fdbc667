import math
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from statistics import fmean
from time import monotonic
from typing import TYPE_CHECKING, Annotated

import typer

from unbraid.cli.adapt import adapt
from unbraid.cli.terminal import announce_compiling, progress_bar, say
from unbraid.core.errors import InputError
from unbraid.extras import require

if TYPE_CHECKING:
    from rich.progress import Progress

    from unbraid.formats.labels.labelled import LabelledLog
    from unbraid.training.trainer import Recipe

_REPORT_EVERY = 60.0  # Seconds.


class Kind(StrEnum):
    DEFAULT = "default"
    DIHRL = "dihrl"
    NARROW = "dihrl-narrow"
    LOCAL = "local-reviewer"
    REVIEWER = "reviewer"
    QUESTIONS = "questions"

    @property
    def reviews(self) -> bool:
        return self in (Kind.LOCAL, Kind.REVIEWER)


def train(
    data: Annotated[
        list[str],
        typer.Argument(
            metavar="DATA...", help="Labelled logs. With --from, also a database or an export."
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to save the model in.")],
    base: Annotated[
        str | None,
        typer.Option("--from", metavar="MODEL", help="Adapt 'default' or a saved model to DATA."),
    ] = None,
    kind: Annotated[Kind, typer.Option(help="The kind of model to train.")] = Kind.DEFAULT,
    changes: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Change a training setting. Repeatable."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32, metavar="N", help="The random seed.")] = 0,
    validation: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Labelled logs to score the model on.")
    ] = None,
    time_limit: Annotated[
        float | None,
        typer.Option(min=0, metavar="MINUTES", help="Stop after this long, and save a checkpoint."),
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Resume from the checkpoint.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Overwrite the model in --out.")] = False,
) -> None:
    """Train the default model, DiHRL or a reviewer, or adapt a model. Needs the 'neural' extra."""
    stop_at = math.inf if time_limit is None else monotonic() + 60 * time_limit
    require("neural", "training", "torch")
    if kind not in (Kind.DEFAULT, Kind.QUESTIONS):
        require("neural", "training", "transformers", "peft")
    elif resume or time_limit is not None:
        raise InputError(f"--time-limit and --resume do not apply to --kind {kind}")
    if kind is Kind.QUESTIONS and validation:
        raise InputError("--validation scores threads, so it does not apply to --kind questions")
    from unbraid.formats.labels.annotations import is_labelled, read_labelled
    from unbraid.scoring.folder import DESCRIPTION
    from unbraid.training import checkpoints

    begun = checkpoints.can_resume(out)
    if resume and not begun:
        raise InputError(f"{out}: it has no checkpoint; leave out --resume to start a new run")
    if not (resume or force) and (begun or (out / DESCRIPTION).exists()):
        held = "a run to --resume" if begun else "a model"
        raise InputError(f"{out}: it already has {held}; name another folder, or add --force")
    if base is not None:
        if kind is not Kind.DEFAULT or validation:
            raise InputError("--from needs --kind default, and takes no --validation data")
        if changes:
            raise InputError("--set is for training a new model, so it cannot be used with --from")
        adapt(base, data, out, seed)
        return
    if any("://" in each or (Path(each).exists() and not is_labelled(Path(each))) for each in data):
        raise InputError(
            "training a new model needs labelled logs, and this has no NAME.annotation.txt; for "
            "your own chat, add --from default"
        )
    fit = _trainer(kind, changes or [], out, seed, stop_at)
    logs = [log for path in data for log in read_labelled(Path(path))]
    held_out = read_labelled(validation) if validation else []
    out.mkdir(parents=True, exist_ok=True)  # If this fails, it fails before the long work.
    if force and not resume:
        checkpoints.discard(out)
    announce_compiling()
    with progress_bar() as bar:
        finished = fit(logs, bar)
    if finished:
        checkpoints.discard(out)
    if held_out:
        _validate(kind, out, held_out)
    state = "done;" if finished else "out of time; add --resume to go on, or"
    flag = "--review" if kind.reviews else "--model"
    use = f"the weights are in {out}" if kind is Kind.QUESTIONS else f"use it with {flag} {out}"
    say(f"{state} {use}")


def _trainer(
    kind: Kind, changes: list[str], out: Path, seed: int, stop_at: float
) -> Callable[[list["LabelledLog"], "Progress"], bool]:
    """Check the recipe. Return a function that trains, saves, and says whether it finished."""
    from unbraid.config.changes import with_changes
    from unbraid.training.loop import Run

    def run(bar: "Progress") -> Run:
        return Run(out, seed, stop_at, _step_reporter(bar))

    if kind is Kind.DEFAULT:
        from unbraid.training.trainer import Recipe

        for_default = with_changes(Recipe, {}, changes)
        return lambda logs, bar: _train_default(logs, for_default, bar, out, seed)
    if kind is Kind.QUESTIONS:
        from unbraid.training.questions import QuestionRecipe, train_questions

        for_questions = with_changes(QuestionRecipe, {}, changes)
        return lambda logs, bar: train_questions(logs, for_questions, run(bar), say)
    if kind is Kind.LOCAL:
        from unbraid.training.local import LocalRecipe, train_local

        for_local = with_changes(LocalRecipe, {}, changes)
        return lambda logs, bar: train_local(logs, for_local, run(bar), say)
    if kind is Kind.REVIEWER:
        from unbraid.training.bert import ReviewRecipe, train_reviewer

        for_reviewer = with_changes(ReviewRecipe, {}, changes)
        return lambda logs, bar: train_reviewer(logs, for_reviewer, run(bar), say)
    from unbraid.training.dihrl import NARROW, DihrlRecipe, train_dihrl

    recipe = with_changes(DihrlRecipe, NARROW if kind is Kind.NARROW else {}, changes)
    return lambda logs, bar: train_dihrl(logs, recipe, run(bar))


def _train_default(
    logs: list["LabelledLog"], recipe: "Recipe", bar: "Progress", out: Path, seed: int
) -> bool:
    from unbraid.training import trainer

    task = bar.add_task("Training", total=recipe.shortlister_epochs + recipe.epochs)

    def after_epoch(network: str, loss: float) -> None:
        bar.advance(task)
        say(f"an epoch of the {network}: loss {loss:.3f}")

    trainer.train(logs, recipe, seed, after_epoch).save(out)
    return True


def _step_reporter(bar: "Progress") -> Callable[[int, int, float], None]:
    task, losses, next_report = bar.add_task("Training", total=None), [], 0.0

    def on_step(step: int, steps: int, loss: float) -> None:
        nonlocal next_report
        losses.append(loss)
        bar.update(task, completed=step, total=steps)
        if monotonic() >= next_report or step == steps:
            say(f"step {step:,} of {steps:,}: loss {fmean(losses):.3f}")
            losses.clear()
            next_report = monotonic() + _REPORT_EVERY

    return on_step


def _validate(kind: Kind, out: Path, logs: list["LabelledLog"]) -> None:
    from unbraid.evaluation.decoding import evaluate
    from unbraid.evaluation.metrics import TITLES
    from unbraid.scoring.folder import add_about
    from unbraid.scoring.models import load_model

    scorer = load_model(review=out) if kind.reviews else load_model(out)
    figures = evaluate(logs, scorer, scorer.deadline)
    add_about(out, {"validation": figures})
    shown = (f"{TITLES[key]} {figures[key]}" for key in ("one_to_one", "link_f1") if key in figures)
    say(f"validation: {', '.join(shown)}")
