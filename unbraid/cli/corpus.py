"""`unbraid corpus`"""

from pathlib import Path
from typing import Annotated

import typer

from unbraid.cli.terminal import progress_bar, say

app = typer.Typer(help="The labelled Ubuntu IRC corpus.", no_args_is_help=True)

_FILES = 3 * 173  # each log's two copies and its labels


@app.command()
def download(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path("ubuntu-irc"),
    url: Annotated[
        str | None, typer.Option("--url", metavar="URL", help="A mirror of the commit's .tar.gz.")
    ] = None,
) -> None:
    """Fetch the corpus from its authors' repository into DIR/train, DIR/dev and DIR/test."""
    from unbraid.batch.download import URL, download_corpus

    with progress_bar() as bar:
        task = bar.add_task("Downloading", total=_FILES)
        download_corpus(folder, url or URL, lambda: bar.advance(task))
    say("the Ubuntu IRC corpus is by Kummerfeld et al. (ACL 2019), under CC BY 4.0")
    say(f"next: unbraid evaluate {folder / 'dev'}")
