"""Standard output as a file or a pipe, either of which can stop taking what is written."""

import io
import os
import sys
from pathlib import Path
from typing import Any

from unbraid.cli.terminal import say


class _Output(io.FileIO):
    """It fails only once, or Python would report the fault again as it flushes at exit."""

    has_failed = outlives_reader = False

    def write(self, data: Any) -> int:
        if not self.has_failed:
            try:
                return super().write(data)
            except OSError as error:
                self.has_failed, error.filename = True, "standard output"
                if not self.outlives_reader:
                    raise
                if not isinstance(error, BrokenPipeError):
                    error.strerror = f"{error.strerror}; run it again to store the rest"
                    raise
                say("standard output was closed; the rest is stored without being printed")
        return len(data)


def prepare() -> None:
    """Make standard output UTF-8 and buffered, and give its errors a name."""
    if not sys.stdout:  # The shell has closed it, with `>&-`.
        sys.stdout = Path(os.devnull).open("w")  # noqa: SIM115
    if not sys.stdout.isatty() and sys.stdout is sys.__stdout__:
        raw = _Output(1, "w", closefd=False)
        sys.stdout = io.TextIOWrapper(io.BufferedWriter(raw), "utf-8")
    sys.stdout.reconfigure(encoding="utf-8", errors="replace", write_through=False)  # type: ignore[union-attr]


def outlive_reader() -> None:
    """Go on if the reader leaves, as `head` does, because the command has more to do than print."""
    _Output.outlives_reader = True
