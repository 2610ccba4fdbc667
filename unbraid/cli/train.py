"""`unbraid train`"""

from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from unbraid.cli.terminal import announce_compiling, progress_bar, say
from unbraid.core.errors import InputError


def train(
    data: Annotated[
        list[Path],
        typer.Argument(
            metavar="DATA...", help="Folders of logs, each with its NAME.annotation.txt."
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the model goes, for --model.")],
    seed: Annotated[int, typer.Option(min=0, max=2**32, metavar="N")] = 0,
    validation: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Labelled logs to score the model on.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace a model that is in DIR.")] = False,
) -> None:
    """Train the default model from scratch. Needs the 'neural' extra."""
    if find_spec("torch") is None:
        raise InputError(
            "training needs torch, from the 'neural' extra: in Unbraid's folder, run "
            "pip install '.[neural]'"
        )
    from unbraid.batch.evaluation import evaluate
    from unbraid.batch.training import trainer
    from unbraid.connectors.logs.annotations import read_labelled
    from unbraid.scoring.default.model import DefaultModel

    if (out / "model.json").exists() and not force:
        raise InputError(f"{out}: it holds a model already; name another folder, or add --force")
    logs = [log for folder in data for log in read_labelled(folder)]
    held_out = read_labelled(validation) if validation else []
    out.mkdir(parents=True, exist_ok=True)  # if this is to fail, let it be now
    announce_compiling()
    recipe = trainer.Recipe(seed)
    with progress_bar() as bar:
        task = bar.add_task("Training", total=recipe.shortlister_epochs + recipe.ranker_epochs)

        def after_epoch(network: str, loss: float) -> None:
            bar.advance(task)
            say(f"an epoch of the {network}: loss {loss:.3f}")

        weights = trainer.train(logs, recipe, after_epoch)
    if held_out:
        figures = evaluate(held_out, DefaultModel(weights, "new"), weights.deadline)
        weights = replace(weights, about=weights.about | {"validation": figures})
        say(f"validation: 1-1 {figures['one_to_one']}, link F1 {figures['link_f1']}")
    weights.save(out)
    say(f"done; use it with --model {out}")
