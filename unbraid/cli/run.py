import gc
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from unbraid.cli import options
from unbraid.cli.event_loop import run_on_selector_loop

if TYPE_CHECKING:
    from unbraid.daemon.settings import Settings
    from unbraid.web.server import WebServer


def run(
    urls: options.Urls = None,
    config: options.Config = None,
    db: options.Db = None,
    show: Annotated[
        bool | None,
        typer.Option(help="Print each message in its provisional thread. [default: on a terminal]"),
    ] = None,
    host: options.HttpHost = None,
    port: options.HttpPort = None,
    model: options.Model = None,
    review: options.Review = None,
    review_below: options.ReviewBelow = None,
    llm: options.Llm = None,
    lookahead: options.Lookahead = None,
    max_wait: options.MaxWait = None,
) -> None:
    """Split live channels into threads, and store them. This daemon runs until it is stopped."""
    from unbraid.cli.live_view import LiveView
    from unbraid.connectors.http import HttpConnector
    from unbraid.daemon.logs import configure_logging
    from unbraid.daemon.main import open_store, run_until, serve, stop_on_signals
    from unbraid.daemon.settings import load_settings

    settings = load_settings(config, urls or [])
    configure_logging()
    has_flag = host is not None or port is not None
    if not has_flag:
        settings.require_a_source()
    connectors = [table.connector() for table in settings.connectors]
    if web := _open_web(settings, host, port) if has_flag or settings.http.enabled else None:
        connectors.append(HttpConnector())
    decoding = settings.decoding
    scorer, deadline = options.open_model(
        model or decoding.model,
        review or decoding.review,
        decoding.review_below if review_below is None else review_below,
        decoding.lookahead,
        decoding.max_wait,
        llm,
        llm_preset=settings.live_llm.model_dump(),
        may_interpret=True,
    )
    deadline = deadline.override(lookahead, max_wait)
    showing = sys.stdout.isatty() if show is None else show
    write = LiveView() if showing else lambda _: None

    async def serve_until_signalled() -> None:
        stop = stop_on_signals()
        opening = open_store(db or settings.storage.url, options.report_filling())
        if store := await run_until(stop, opening):
            with store:
                await serve(connectors, scorer, deadline, store, stop, write, settings, web)

    # Both keep a message's wait short: one for the garbage collector, one for another thread.
    gc.set_threshold(10_000)
    sys.setswitchinterval(0.001)
    run_on_selector_loop(serve_until_signalled())


def _open_web(settings: "Settings", host: str | None, port: int | None) -> "WebServer | None":
    """If the port is taken and the user did not ask for the page, the daemon runs without it."""
    import structlog

    from unbraid.web.server import PortTakenError

    try:
        return options.open_web(settings.http, host, port)
    except PortTakenError as error:
        if settings.asks_for_http or host is not None or port is not None:
            raise
        structlog.get_logger().warning("no page", reason=str(error))
        return None
