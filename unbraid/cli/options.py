"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from unbraid.cli.terminal import announce_compiling

if TYPE_CHECKING:
    from unbraid.core.deadline import Deadline
    from unbraid.core.scorer import Scorer

Urls = Annotated[
    list[str] | None,
    typer.Argument(metavar="[URL]...", help="ircs://[NICK@]HOST[:PORT]/#CHANNEL[,#CHANNEL]"),
]
Config = Annotated[
    Path | None, typer.Option(metavar="FILE", help="[default: unbraid.toml, if no URL is given]")
]
Db = Annotated[str | None, typer.Option(metavar="URL", help="[default: sqlite:///unbraid.db]")]
Model = Annotated[
    str | None,
    typer.Option(
        "--model",
        metavar="MODEL",
        help="'default', a folder from 'unbraid train', or a baseline: previous or gap[:MINUTES].",
    ),
]
Review = Annotated[
    str | None,
    typer.Option(metavar="MODEL", help="A second opinion on doubtful links: 'bert', or a folder."),
]
ReviewBelow = Annotated[
    float | None,
    typer.Option(metavar="P", help="Review links under this confidence. [default: the reviewer's]"),
]
Lookahead = Annotated[
    int | None,
    typer.Option(metavar="N", help="A link is final after N more messages. [default: the model's]"),
]
MaxWait = Annotated[
    float | None,
    typer.Option(metavar="S", help="A link is final after S seconds. [default: the model's]"),
]


def open_model(
    model: str | None,
    review: str | None,
    review_below: float | None,
    lookahead: int | None,
    max_wait: float | None,
) -> tuple["Scorer[Any]", "Deadline"]:
    from unbraid.scoring.models import DEFAULT, load_model

    announce_compiling()
    scorer = load_model(model or DEFAULT, review, review_below)
    return scorer, scorer.deadline.override(lookahead, max_wait)
