"""The outputs for programs, which have one line for each message."""

from collections.abc import Iterable
from typing import TextIO

from unbraid.core.message import Assignment
from unbraid.outputs import OUTPUTS
from unbraid.outputs.escaping import printable, printable_json


@OUTPUTS.register("jsonl")
def write_jsonl(assignments: Iterable[Assignment], out: TextIO) -> None:
    out.writelines(printable_json(each.to_dict()) + "\n" for each in assignments)


@OUTPUTS.register("links")
def write_links(assignments: Iterable[Assignment], out: TextIO) -> None:
    """This is the corpus's graph format, in which a thread's first message is its own parent."""
    for each in assignments:
        message = each.message
        out.write(printable(f"{message.channel}:{each.parent or message.id} {message.id} -") + "\n")
