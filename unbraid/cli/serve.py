from unbraid.cli.options import Config, Db, HttpHost, HttpPort, open_store, open_web


def serve(
    db: Db = None, host: HttpHost = None, port: HttpPort = None, config: Config = None
) -> None:
    """Serve the web page and the HTTP API for a database. No connectors run."""
    import asyncio

    from unbraid.daemon.indexing import keep_indexed
    from unbraid.daemon.logs import configure_logging
    from unbraid.daemon.main import run_until, stop_on_signals
    from unbraid.daemon.settings import load_settings
    from unbraid.storage.store import Store
    from unbraid.threads.queries import Threads

    settings = load_settings(config, [])
    configure_logging()

    async def serve_until_signalled(store: Store) -> None:
        web = open_web(settings.http, host, port)
        threads, stop = Threads(store, settings.threads), stop_on_signals()
        jobs = web.run(store, threads), keep_indexed(threads.finder)
        await asyncio.gather(*(run_until(stop, job) for job in jobs))

    with open_store(db or settings.storage.url) as store:
        asyncio.run(serve_until_signalled(store))
