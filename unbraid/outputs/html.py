"""`--output html`: the page as one file, with the chat inside it."""

from collections.abc import Iterable
from typing import TextIO

from unbraid.core.message import Assignment
from unbraid.outputs import OUTPUTS


@OUTPUTS.register("html")
def write_page(assignments: Iterable[Assignment], out: TextIO) -> None:
    from unbraid.web.page import StandalonePage

    page = StandalonePage()
    try:
        page.add(assignments)
    finally:  # The messages before a bad line are still written.
        out.write(page.render())
