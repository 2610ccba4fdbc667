"""`unbraid evaluate`"""

import json
from pathlib import Path
from typing import Annotated

import typer

from unbraid.cli.options import Lookahead, MaxWait, Model, open_model
from unbraid.cli.terminal import progress_bar
from unbraid.core.errors import InputError


def evaluate(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="Logs, each with its NAME.annotation.txt.")
    ],
    predictions: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Score these links, in place of running a model."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    model: Model = None,
    lookahead: Lookahead = None,
    max_wait: MaxWait = None,
) -> None:
    """Score a model's final links against labelled logs, with the papers' metrics."""
    from unbraid.batch import evaluation, metrics
    from unbraid.connectors.logs.annotations import read_gold, read_labelled, read_predictions

    if predictions is None:
        logs = read_labelled(folder)
        scorer, deadline = open_model(model, lookahead, max_wait)
        with progress_bar() as bar:
            figures = evaluation.evaluate(bar.track(logs, description="Scoring"), scorer, deadline)
    elif (model, lookahead, max_wait) != (None, None, None):
        raise InputError("--predictions runs no model, so --model and its settings do not apply")
    else:
        figures = metrics.score(read_gold(folder), read_predictions(predictions))

    if as_json:
        print(json.dumps(figures))
    else:
        for key, title in metrics.TITLES.items():
            print(f"{title:<9}{figures[key]:7.2f}")
