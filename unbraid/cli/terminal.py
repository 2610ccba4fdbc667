"""Messages and progress bars, which go to standard error."""

import os
import sys
from collections.abc import Callable
from time import monotonic
from typing import TYPE_CHECKING

from unbraid.outputs.escaping import printable

if TYPE_CHECKING:
    from rich.progress import Progress

_REPORT_EVERY = 5.0  # Seconds.


def say(line: str) -> None:
    try:
        print(f"unbraid: {printable(line)}", file=sys.stderr)
    except BrokenPipeError:  # After `2>&1 | head`, a warning must not stop the work.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())


def progress_bar(wanted: bool = True) -> "Progress":
    """Make a bar that is drawn only on a terminal, and disappears when it is done."""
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


def report_progress(task: str) -> Callable[[int, int], None]:
    """Make a function that says how much is done, every few seconds, on a terminal or in a log."""
    next_report, has_reported = monotonic() + 1, False

    def report(done: int, total: int) -> None:
        nonlocal next_report, has_reported
        if monotonic() >= next_report or (has_reported and done >= total):
            next_report, has_reported = monotonic() + _REPORT_EVERY, True
            say(f"{task}: {done:,} of {total:,}")

    return report


def announce_compiling(may_interpret: bool = False) -> None:
    """Tell the user when Numba compiles. With `may_interpret`, plain Python scores meanwhile."""
    from unbraid.scoring.default.compiled import first_run

    first_run.may_interpret = may_interpret
    if sys.stderr.isatty():
        first_run.on_compile = lambda: say("compiling the model, once for this machine")
