"""`unbraid run`"""

import sys
from typing import Annotated

import typer

from unbraid.cli.options import (
    Config,
    Db,
    Llm,
    Lookahead,
    MaxWait,
    Model,
    Review,
    ReviewBelow,
    Urls,
    open_model,
)


def run(
    urls: Urls = None,
    config: Config = None,
    db: Db = None,
    show: Annotated[
        bool | None,
        typer.Option(help="Print each message in its provisional thread. [default: on a terminal]"),
    ] = None,
    model: Model = None,
    review: Review = None,
    review_below: ReviewBelow = None,
    llm: Llm = None,
    lookahead: Lookahead = None,
    max_wait: MaxWait = None,
) -> None:
    """Thread live channels into a database, until stopped."""
    import asyncio

    from unbraid.cli.live_view import LiveView
    from unbraid.config.settings import load_settings
    from unbraid.daemon.logs import configure_logging
    from unbraid.daemon.service import open_store, serve, stop_on_signals
    from unbraid.daemon.sources import connector_tables, make_connector

    settings = load_settings(config, urls or [])
    configure_logging()
    connectors = [make_connector(table) for table in connector_tables(settings)]
    decoding = settings.decoding
    scorer, deadline = open_model(
        model or decoding.model,
        review or decoding.review,
        decoding.review_below if review_below is None else review_below,
        decoding.lookahead,
        decoding.max_wait,
        llm,
        llm_preset=settings.live_llm.model_dump(),
    )
    deadline = deadline.override(lookahead, max_wait)
    showing = sys.stdout.isatty() if show is None else show
    write = LiveView() if showing else lambda _: None

    async def serve_until_signalled() -> None:
        stop = stop_on_signals()
        if store := await open_store(db or settings.storage.url, stop):
            with store:
                await serve(connectors, scorer, deadline, store, stop, write, settings)

    asyncio.run(serve_until_signalled())
