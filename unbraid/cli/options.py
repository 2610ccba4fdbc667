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
    typer.Option("--model", metavar="MODEL", help="'default', or a folder from 'unbraid train'."),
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
    model: str | None, lookahead: int | None, max_wait: float | None
) -> tuple["Scorer[Any]", "Deadline"]:
    from unbraid.scoring.models import DEFAULT, load_model

    announce_compiling()
    scorer = load_model(model or DEFAULT)
    return scorer, scorer.deadline.override(lookahead, max_wait)
