"""Describes a log whose lines are a timestamp and a body, by regular expressions."""

import re
from collections.abc import Callable, Reversible
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from unbraid.core.errors import InputError
from unbraid.core.message import Kind, Message


@dataclass(frozen=True)
class Body:
    kind: Kind
    #: A regular expression with the groups `speaker` and `text`.
    source: str
    #: These words go before the text, so that an event has the wording that the model knows.
    wording: str = ""
    #: The body applies only to a line that starts with this.
    line_start: str = ""

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        """This is compiled when it is first used, since compiling all would slow every start."""
        return re.compile(self.source)


class LineFormat(NamedTuple):
    #: The groups hold the parts of a time. None of them match if a line has no time.
    stamp: re.Pattern[str]
    #: The first body that matches is used.
    bodies: tuple[Body, ...]
    #: Matches a line that is not a message. A date in it applies to the lines that follow.
    banner: re.Pattern[str] | None = None
    #: Matches, after any timestamp, a line that continues the previous message.
    #: Without it, a line that has no timestamp continues a message unless it looks like a note.
    continuation: re.Pattern[str] | None = None
    #: An app's names have no IRC rank, its notices can have several lines, and its shape is loose,
    #: so that it is chosen only if it fits more lines than any IRC format.
    is_app: bool = False
    #: Matches the line of the file's header that names the `channel`. The header is no message.
    title: re.Pattern[str] | None = None
    #: Rewrites a message once all its lines are read. It is also given the latest messages.
    finish: Callable[[Message, Reversible[Message]], Message] | None = None


class Parsed(NamedTuple):
    stamp: re.Match[str]
    body: Body
    parts: re.Match[str]

    @property
    def lacks_time(self) -> bool:
        """Whether this is speech with no time, in a format whose lines may have one."""
        stamp = self.stamp
        if stamp.end() or self.body.kind == "system" or stamp.string.startswith("==="):
            return False
        return not stamp.groupdict().get("hour", "any")


def parse(line: str, form: LineFormat) -> Parsed | None:
    if stamp := form.stamp.match(line):
        for each in form.bodies:
            if (parts := each.pattern.match(line, stamp.end())) and line.startswith(
                each.line_start
            ):
                return Parsed(stamp, each, parts)
    return None


def body(kind: Kind, pattern: str, wording: str = "", line_start: str = "") -> Body:
    return Body(kind, pattern, wording, line_start)


TEXT, NOBODY = r"(?P<text>.*)", r"(?P<speaker>)"
ANY_LINE = re.compile(rf"^{TEXT}")
DATE = r"(?P<year>\d{4})[-/.](?P<month>\d\d)[-/.](?P<day>\d\d)"
CLOCK = (
    r"(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:\.\d{1,9})?))?"
    r"(?:\s?(?P<half>[AaPp])[Mm]\b)?"
)
ZONE = r"(?P<zone>Z|[+-](?:[01]\d|2[0-3]):?[0-5]\d)?"


def from_pattern(pattern: str) -> LineFormat:
    try:
        python_syntax = pattern.replace("(?<speaker>", "(?P<speaker>").replace("(?<t", "(?P<t")
        said = body("message", python_syntax)
        groups = set(said.pattern.groupindex)
    except (re.error, RecursionError, OverflowError) as error:
        raise InputError(f"--pattern: {error}") from None
    if not {"speaker", "text"} <= groups:
        raise InputError("--pattern needs the groups (?P<speaker>…) and (?P<text>…)")
    return LineFormat(re.compile(""), (said,))
