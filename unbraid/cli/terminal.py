"""Standard error, and what keeps chat from giving orders to a terminal."""

import gc
import json
import sys
from typing import TYPE_CHECKING

from unbraid.core.message import UNPRINTABLE

if TYPE_CHECKING:
    from rich.progress import Progress

_JSON = json.JSONEncoder(ensure_ascii=False)
_STAND_INS = {"\t": " ", "\n": " ⏎ ", "\r": ""}


def printable(text: str) -> str:
    if text.isprintable():
        return text
    return UNPRINTABLE.sub(lambda match: _STAND_INS.get(match[0], "\ufffd"), text)


def printable_json(fields: object) -> str:
    text = _JSON.encode(fields)
    return text if text.isprintable() else UNPRINTABLE.sub(lambda m: f"\\u{ord(m[0]):04x}", text)


def say(line: str) -> None:
    print(f"unbraid: {printable(line)}", file=sys.stderr)


def progress_bar(wanted: bool = True) -> "Progress":
    """Drawn only on a terminal, and gone when it is done."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeRemainingColumn

    return Progress(
        "{task.description}",
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
        disable=not (wanted and sys.stderr.isatty()),
    )


def announce_compiling() -> None:
    """Explain the one slow start, when Numba finds nothing in its cache."""
    from numba.core import event

    class Announcer(event.Listener):  # type: ignore[misc]
        said = False

        def on_start(self, _: object) -> None:
            if not self.said and sys.stderr.isatty():
                say("compiling the model for this machine; later runs start at once")
            self.said = True

        def on_end(self, _: object) -> None:
            gc.collect(1)  # each function leaves megabytes of cycles, and main() seldom collects

    event.register("numba:compile", Announcer())
