"""`unbraid demo`"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from unbraid.cli.options import HttpPort, open_model, open_web
from unbraid.cli.terminal import say
from unbraid.core.errors import InputError

if TYPE_CHECKING:
    from unbraid.connectors.http import HttpConnector
    from unbraid.core.message import Message

_EXAMPLE = Path(__file__).with_name("pottery.log")
MAX_MESSAGES = 200_000
#: These come at once, so that the page is never empty.
_HEAD_START = 4


def demo(
    log: Annotated[
        Path, typer.Argument(help="[default: a short example]", show_default=False)
    ] = _EXAMPLE,
    speed: Annotated[float, typer.Option(metavar="N", help="Messages a second.")] = 1.0,
    port: HttpPort = None,
    browser: Annotated[
        bool | None, typer.Option(help="Open the page. [default: on a terminal]")
    ] = None,
) -> None:
    """Play a log through the daemon, and watch it untangle in your browser. Nothing is kept."""
    import asyncio
    import logging
    import webbrowser
    from tempfile import TemporaryDirectory
    from threading import Thread

    from unbraid.config.http import HttpSettings
    from unbraid.connectors.http import HttpConnector
    from unbraid.daemon.logs import configure_logging
    from unbraid.daemon.main import run_until, serve, stop_on_signals
    from unbraid.storage.store import Store
    from unbraid.web.server import PortTakenError

    if not speed > 0:
        raise InputError("--speed must be above 0")
    messages = _read(log)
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


def _read(log: Path) -> list["Message"]:
    from itertools import islice

    from unbraid.formats.finding import find_logs

    found = (message for each in find_logs([log]) for message in each.read())
    messages = list(islice(found, MAX_MESSAGES))
    if not messages:
        raise InputError(f"{log}: no messages in it")
    return messages


async def _play(messages: list["Message"], source: "HttpConnector", speed: float) -> None:
    """They keep their own times, so the links are those of a replay."""
    import asyncio

    from msgspec.structs import replace

    step = round(min(max(speed / 10, 1), 1000))
    for start in range(0, len(messages), step):
        await source.submit(
            [replace(m, origin=source.origin) for m in messages[start : start + step]]
        )
        await asyncio.sleep(step / speed if start >= _HEAD_START else 0)
    say("that was the last message; the page is still up")
