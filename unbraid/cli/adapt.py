"""`unbraid train --from` adapts the default model to one community's chat."""

from dataclasses import replace
from pathlib import Path

from unbraid.cli.terminal import announce_compiling, progress_bar, say
from unbraid.core.errors import InputError


def adapt(name: str, data: list[str], out: Path, seed: int) -> None:
    from unbraid.evaluation.partial_labels import read_partial_labels, score_partial_labels
    from unbraid.scoring.default.model import DefaultModel
    from unbraid.scoring.models import is_llm, load_model
    from unbraid.training import adaptation

    if is_llm(name) or not isinstance(base := load_model(name), DefaultModel):
        raise InputError("--from takes 'default', or a folder with a model of --kind default")
    logs = list({log.name: log for each in data for log in read_partial_labels(each)}.values())
    earlier, later = adaptation.split(logs)
    out.mkdir(parents=True, exist_ok=True)  # If this fails, it fails before the long work.
    announce_compiling()
    recipe = adaptation.Adaptation(seed)
    with progress_bar() as bar:
        task = bar.add_task("Adapting", total=recipe.epochs + 1)
        weights = adaptation.adapt(base.weights, earlier, recipe, lambda: bar.advance(task))
        models = base, DefaultModel(weights, "adapted")
        before, after = (score_partial_labels(later, model, base.deadline) for model in models)
    replace(weights, about=weights.about | {"before": before, "after": after}).save(out)

    learnt, held = weights.about["labels"], after["marked"]
    print(f"Learnt from {learnt:,} labels. On the latest {held:,}, which were held out:")
    for title, key in (("right parent", "right_parent"), ("right thread", "right_thread")):
        print(f"  {title}  {before[key]:5.1f}% before, {after[key]:5.1f}% after")
    gained = round((after["right_parent"] - before["right_parent"]) * after["marked"] / 100)
    if gained > 0:
        doubt = ", which chance alone could give" * (gained**2 < held)
        print(f"That is {gained:,} more right parent(s){doubt}.")
        say(f"done; use it with --model {out}")
    else:
        print(f"The new model is no better: keep using {name}.")
        say(f"the new model was still saved in {out}")
