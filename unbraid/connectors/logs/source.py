"""A log's lines, its name and its identity."""

import hashlib
import io
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePath
from typing import BinaryIO

from unbraid.core.errors import InputError

MAX_LINE = 1_000_000

#: A zero-based line number, and the line without its ending.
Line = tuple[int, str]


@dataclass(frozen=True)
class Source:
    """`path` names the log, in messages too; its bytes come from `stream`."""

    path: PurePath
    stream: BinaryIO

    @property
    def name(self) -> str:
        name = os.fsencode(self.path.name).decode(errors="replace")
        return re.sub(r"(\.(ascii|raw))?\.(txt|log|jsonl)$", "", name, flags=re.I)

    def lines(self) -> Iterator[Line]:
        """Blank lines are counted but not given. The stream is closed at the end."""
        # Not str.splitlines(), which also cuts at control characters that real logs contain.
        with io.TextIOWrapper(self.stream, encoding="utf-8-sig", errors="replace") as text:
            for number, line in enumerate(iter(lambda: text.readline(MAX_LINE + 1), "")):
                line = line.removesuffix("\n")
                if len(line) > MAX_LINE:
                    raise self.error(number, f"the line is longer than {MAX_LINE:,} characters")
                if line := line.strip(" \t\ufeff\xa0"):
                    yield number, line

    def error(self, number: int, reason: str) -> InputError:
        return InputError(f"{self.path}, line {number + 1}: {reason}")


def identity(*opening: object) -> str:
    """A log's origin, from how it opens: the same when it has grown."""
    return "log-" + hashlib.sha256(repr(opening).encode()).hexdigest()[:12]
