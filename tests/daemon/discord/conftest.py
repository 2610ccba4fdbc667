"""Runs the connector, with the real discord.py, against a fake Discord server."""

import asyncio
import socket
import threading

import pytest
from discord.gateway import KeepAliveHandler

from tests.servers.discord import (
    TOKEN,
    Discord,
)
from tests.servers.process import eventually
from unbraid.connectors.contract import Daemon
from unbraid.connectors.discord import DiscordSettings
from unbraid.daemon.inbox import Inbox
from unbraid.daemon.services import OriginChat

ATTACHMENT = {"id": "1", "filename": "a.png", "size": 1, "url": "", "proxy_url": ""}


@pytest.fixture
def discord(cleanup, monkeypatch):
    """The server. Within this process, no name but the loopback address can be resolved."""
    resolve = socket.getaddrinfo

    def only_loopback(host, *arguments, **options):
        assert host == "127.0.0.1"
        return resolve(host, *arguments, **options)

    async def no_pause(*_, **__):
        """The library otherwise waits for five seconds before it starts a second session."""

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    monkeypatch.setattr("discord.Client.before_identify_hook", no_pause)
    monkeypatch.setenv("DISCORD_TOKEN", TOKEN["DISCORD_TOKEN"])
    yield cleanup.enter_context(Discord())
    # After a broken connection, the library's heartbeat would wake during a later test and fail it.
    for thread in threading.enumerate():
        if isinstance(thread, KeepAliveHandler):
            thread.stop()


def connector_for(discord, **settings):
    return DiscordSettings(**discord.table(**settings)[0]).connector()


@pytest.fixture
def connect(discord, store):
    """Runs the connector in this process until it has caught up, and has stored what `act` does."""

    async def serve(act=lambda _: None, until_lost=False, answer=None, **settings):
        connector, inbox = connector_for(discord, **settings), Inbox(store)
        daemon = Daemon(inbox, answer, OriginChat("discord", store), None, None)
        running, storing = map(asyncio.create_task, (connector.run(daemon), inbox.run()))

        def script():
            eventually(
                lambda: running.done() or (connector._session and connector._session._is_idle)
            )
            if not running.done():
                act(connector)

        try:
            await asyncio.to_thread(script)
            if until_lost or running.done():
                await asyncio.wait_for(running, 90)
            await inbox.drained()
        finally:
            running.cancel()
            storing.cancel()
            await asyncio.gather(running, storing, return_exceptions=True)

    return lambda *act, **settings: asyncio.run(serve(*act, **settings))


def say_last(discord, rows, text="last"):
    """Events are stored in order, so all that came before this message has been stored too."""
    last = discord.say(text)
    eventually(lambda: last in [row.id for row in rows()])
    return last
