"""The forms that `--output` can take."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from itertools import islice

from unbraid.cli.terminal import printable, printable_json
from unbraid.core.message import Assignment

_BATCH = 500


class Output(StrEnum):
    TEXT = "text"
    JSONL = "jsonl"
    LINKS = "links"
    HTML = "html"


@contextmanager
def printing(output: Output) -> Iterator[Callable[[Iterable[Assignment]], None]]:
    """Gives a function that writes assignments to standard output: at once, but for a page."""
    if output is Output.HTML:
        from unbraid.web.page import Pages

        pages = Pages()
        try:
            yield pages.add
        finally:  # what came before a bad line is not lost
            sys.stdout.write(pages.render())
        return
    render: Callable[[Assignment], str] = _as_json if output is Output.JSONL else _as_link
    if output is Output.TEXT:
        from unbraid.cli.transcript import Transcript

        render = Transcript(sys.stdout)

    def write(assignments: Iterable[Assignment]) -> None:
        lines = map(render, assignments)
        while batch := list(islice(lines, _BATCH)):
            sys.stdout.write("\n".join(batch) + "\n")
        sys.stdout.flush()

    yield write


def _as_json(assignment: Assignment) -> str:
    return printable_json(assignment.to_dict())


def _as_link(assignment: Assignment) -> str:
    """The corpus's graph format, in which a thread's first message is its own parent."""
    message = assignment.message
    return printable(f"{message.channel}:{assignment.parent or message.id} {message.id} -")
