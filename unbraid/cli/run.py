"""`unbraid run`"""

import sys
from pathlib import Path
from typing import Annotated

import typer

from unbraid.cli.options import Lookahead, MaxWait, Model, open_model
from unbraid.core.errors import InputError

_DEFAULT_CONFIG = Path("unbraid.toml")


def run(
    urls: Annotated[
        list[str] | None,
        typer.Argument(metavar="[URL]...", help="ircs://[NICK@]HOST[:PORT]/#CHANNEL[,#CHANNEL]"),
    ] = None,
    config: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="[default: unbraid.toml, if no URL is given]"),
    ] = None,
    db: Annotated[
        str | None, typer.Option(metavar="URL", help="[default: sqlite:///unbraid.db]")
    ] = None,
    show: Annotated[
        bool | None,
        typer.Option(help="Print each message in its provisional thread. [default: on a terminal]"),
    ] = None,
    model: Model = None,
    lookahead: Lookahead = None,
    max_wait: MaxWait = None,
) -> None:
    """Thread live channels into a database, until stopped."""
    import asyncio

    from unbraid.cli.live_view import LiveView
    from unbraid.config.settings import load_settings
    from unbraid.connectors.irc.connector import IrcConnector
    from unbraid.daemon.logs import configure_logging
    from unbraid.daemon.service import serve, stop_on_signals
    from unbraid.storage.store import Store

    if config is None and not urls and _DEFAULT_CONFIG.exists():
        config = _DEFAULT_CONFIG
    settings = load_settings(config, urls or [])
    if not settings.irc:
        raise InputError(
            "nothing to listen to: give a URL such as 'ircs://irc.example.org/#help', "
            "or a --config file with an [[irc]] table"
        )
    configure_logging()
    connectors = [IrcConnector(table) for table in settings.irc]
    decoding = settings.decoding
    scorer, deadline = open_model(model or decoding.model, decoding.lookahead, decoding.max_wait)
    deadline = deadline.override(lookahead, max_wait)
    showing = sys.stdout.isatty() if show is None else show
    write = LiveView() if showing else lambda _: None

    async def serve_until_signalled(store: Store) -> None:
        await serve(connectors, scorer, deadline, store, stop_on_signals(), write)

    with Store(db or settings.storage.url) as store:
        asyncio.run(serve_until_signalled(store))
