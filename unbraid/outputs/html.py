"""`--output html` writes the web page as one file, with the chat embedded in it."""

from collections.abc import Iterable
from typing import TextIO

from unbraid.core.message import Assignment
from unbraid.outputs import OUTPUTS


@OUTPUTS.register("html")
def write_page(assignments: Iterable[Assignment], out: TextIO) -> None:
    from unbraid.web.page import write_standalone

    write_standalone(assignments, out)
