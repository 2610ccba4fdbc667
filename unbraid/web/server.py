"""Runs Uvicorn as one of the daemon's tasks."""

import asyncio
import socket
from collections.abc import Iterator
from contextlib import contextmanager

import anyio.to_thread
import structlog
import uvicorn

from unbraid.config.http import HttpSettings
from unbraid.core.errors import InputError
from unbraid.storage.store import Store
from unbraid.threads.queries import Threads
from unbraid.threads.visible import Visible
from unbraid.web.api import Submit
from unbraid.web.app import create_app
from unbraid.web.events import Events
from unbraid.web.guard import Guard
from unbraid.web.reader import Reader

MAX_CONNECTIONS = 500
#: How many queries run at once. The database's other connections are kept for storing chat.
_THREADS = 4

log = structlog.get_logger()


class PortTakenError(InputError):
    pass


class WebServer:
    """Binds its port when it is created, so that a port in use is found before anything starts."""

    def __init__(self, settings: HttpSettings, read_only: Visible | None = None) -> None:
        """With `read_only`, the server shows only those channels, and lets nothing be changed."""
        is_public = read_only is not None and read_only.named is not None
        self._settings, self._token = settings, settings.token(is_public)
        self._read_only = read_only
        host, is_ipv6 = settings.host, ":" in settings.host
        try:
            family = socket.AF_INET6 if is_ipv6 else socket.AF_INET
            self._socket = socket.create_server((host, settings.port), family=family)
        except OSError as error:
            reason = (error.strerror or "").partition(" (")[0]
            raise PortTakenError(f"cannot listen on {host}:{settings.port}: {reason}") from None
        host = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, f"[{host}]" if is_ipv6 else host)
        self.url = f"http://{host}:{self._socket.getsockname()[1]}/"

    async def run(self, store: Store, threads: Threads, submit: Submit | None = None) -> None:
        """Serve until cancelled."""
        anyio.to_thread.current_default_thread_limiter().total_tokens = _THREADS
        events = Events(reader := Reader(store, threads, self._read_only))
        config = uvicorn.Config(
            Guard(
                create_app(reader, events, submit), self._settings, self._token, reader.is_read_only
            ),
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,  # a URL can hold chat
            server_header=False,
            proxy_headers=False,
            limit_concurrency=MAX_CONNECTIONS,
            timeout_graceful_shutdown=1,
        )
        server = _Uvicorn(config)
        serving = asyncio.create_task(server.serve([self._socket]))
        log.info("serving", url=self.url)
        try:
            await asyncio.shield(serving)
        finally:
            server.should_exit = events.is_closing = True
            await asyncio.wait([serving])


class _Uvicorn(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Leave signals to the daemon, which stops its parts in order."""
        yield
