from typing import Annotated

import typer

from unbraid.cli import options
from unbraid.cli.options import Channels, Config, Db, HttpHost, HttpPort, Origin
from unbraid.core.errors import InputError

_READ_ONLY_HELP = "Refuse every change. With --channel too, the server needs no token."


def serve(
    db: Db = None,
    host: HttpHost = None,
    port: HttpPort = None,
    read_only: Annotated[bool, typer.Option("--read-only", help=_READ_ONLY_HELP)] = False,
    channel: Channels = None,
    origin: Origin = None,
    config: Config = None,
) -> None:
    """Serve the web page and the HTTP API for a database. No connectors run."""
    import asyncio

    from unbraid.daemon.indexing import keep_indexed
    from unbraid.daemon.logs import configure_logging
    from unbraid.daemon.main import run_until, stop_on_signals
    from unbraid.daemon.settings import load_settings
    from unbraid.storage.store import Store
    from unbraid.threads.queries import Threads

    if (channel or origin is not None) and not read_only:
        raise InputError(f"{'--channel' if channel else '--origin'} needs --read-only")
    settings = load_settings(config, [])
    configure_logging()

    async def serve_until_signalled(store: Store) -> None:
        visible = options.find_visible(channel, store, origin) if read_only else None
        web = options.open_web(settings.http, host, port, visible)
        threads, stop = Threads(store, settings.threads), stop_on_signals()
        jobs = web.run(store, threads), keep_indexed(threads.finder)
        await asyncio.gather(*(run_until(stop, job) for job in jobs))

    with options.open_store(db or settings.storage.url) as store:
        asyncio.run(serve_until_signalled(store))
