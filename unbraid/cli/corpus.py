from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from unbraid.cli.flags import Commands
from unbraid.cli.terminal import progress_bar, say

app = typer.Typer(
    cls=Commands, help="Download labelled chat for evaluation and training.", no_args_is_help=True
)


class Corpus(StrEnum):
    UBUNTU = "ubuntu-irc"
    EVERYDAY = "everyday"


_CREDITS = {
    Corpus.UBUNTU: "the Ubuntu IRC corpus is by Kummerfeld et al. (ACL 2019), under CC BY 4.0",
    Corpus.EVERYDAY: "the chat is freeCodeCamp's, under BSD 3-Clause, and is model-labelled",
}


@app.command()
def download(
    folder: Annotated[
        Path | None,
        typer.Argument(metavar="[DIR]", help="The folder to write. [default: the corpus's name]"),
    ] = None,
    corpus: Annotated[Corpus, typer.Option(help="The corpus to download.")] = Corpus.UBUNTU,
    url: Annotated[
        str | None,
        typer.Option(
            "--url",
            metavar="URL",
            help="A mirror of ubuntu-irc's .tar.gz, or of the folder with everyday's ROOM.tsv.",
        ),
    ] = None,
) -> None:
    """Download a labelled corpus from its public source into DIR/train, DIR/dev and so on."""
    from unbraid.evaluation.corpus import everyday, ubuntu

    folder, source = folder or Path(corpus), ubuntu if corpus is Corpus.UBUNTU else everyday
    with progress_bar() as bar:
        task = bar.add_task("Downloading", total=None)
        source.download(
            folder, url or source.URL, lambda done, of: bar.update(task, completed=done, total=of)
        )
    say(_CREDITS[corpus])
    say(f"next: unbraid evaluate {folder / 'dev'}")
