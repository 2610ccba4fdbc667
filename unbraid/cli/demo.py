import sys
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import TYPE_CHECKING, Annotated

import typer
from msgspec.structs import replace

from unbraid.cli.options import HttpPort, open_model, open_web
from unbraid.cli.terminal import say
from unbraid.core.errors import InputError
from unbraid.core.message import Message

if TYPE_CHECKING:
    from unbraid.connectors.http import HttpConnector

_EXAMPLE = Path(__file__).with_name("pottery.log")
MAX_MESSAGES = 200_000
#: This many messages are sent without a pause, so that the page is never empty.
_HEAD_START = 4


def demo(
    log: Annotated[
        Path, typer.Argument(help="The log to play. [default: an example]", show_default=False)
    ] = _EXAMPLE,
    speed: Annotated[float, typer.Option(metavar="N", help="Play N messages a second.")] = 1.0,
    port: HttpPort = None,
    browser: Annotated[
        bool | None, typer.Option(help="Open the page in a browser. [default: on a terminal]")
    ] = None,
) -> None:
    """Watch a log being split into threads, in your browser. Nothing is saved."""
    import asyncio
    import logging
    import webbrowser

    from unbraid.config.http import HttpSettings
    from unbraid.connectors.http import HttpConnector
    from unbraid.daemon.logs import configure_logging
    from unbraid.daemon.main import run_until, serve, stop_on_signals
    from unbraid.formats.finding import find_logs
    from unbraid.storage.store import Store
    from unbraid.web.server import PortTakenError

    if not speed > 0:
        raise InputError("--speed must be above 0")
    found = (message for each in find_logs([log]) for message in each.read())
    if not (messages := list(islice(found, MAX_MESSAGES))):
        raise InputError(f"{log}: it has no messages")
    configure_logging(logging.WARNING)
    try:
        web = open_web(HttpSettings(), None, port)
    except PortTakenError:
        if port is not None:
            raise
        web = open_web(HttpSettings(), None, 0)
    scorer, deadline = open_model(None, None, None, None, None, None, may_interpret=True)

    async def play_until_signalled(store: Store) -> None:
        stop, source = stop_on_signals(), HttpConnector()
        daemon = asyncio.create_task(serve([source], scorer, deadline, store, stop, web=web))
        say(f"the page is at {web.url}; Ctrl-C stops it")
        if sys.stderr.isatty() if browser is None else browser:
            Thread(target=webbrowser.open, args=[web.url], daemon=True).start()
        await asyncio.gather(daemon, run_until(stop, _play(messages, source, speed)))

    with TemporaryDirectory() as folder, Store(f"{folder}/demo.db") as store:
        asyncio.run(play_until_signalled(store))


async def _play(messages: list[Message], source: "HttpConnector", speed: float) -> None:
    """The messages keep their own times, so they get the links that a replay would give them."""
    import asyncio

    step = round(min(max(speed / 10, 1), 1000))
    for start in range(0, len(messages), step):
        batch = messages[start : start + step]
        await source.submit([replace(message, origin=source.origin) for message in batch])
        await asyncio.sleep(step / speed if start >= _HEAD_START else 0)
    say("that was the last message; the page is still up")
