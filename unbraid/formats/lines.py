"""Reads a log in any of the formats of `line_formats`."""

import re
import warnings
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

from msgspec.structs import replace

from unbraid.core.errors import InputError
from unbraid.core.message import MAX_NAME, MAX_TEXT, Message
from unbraid.formats import FORMATS, LogFormat
from unbraid.formats.irc_text import plain, without_rank
from unbraid.formats.line_format import Body, LineFormat
from unbraid.formats.line_formats import LINE_FORMATS
from unbraid.formats.reading import Reading
from unbraid.formats.source import Line, NoLogError, Source

#: How many lines are examined to detect a format, or to find a log's first time.
SAMPLE_LINES = 20
#: Beyond this many unmatched lines, a log is refused as soon as they outnumber the matched ones.
_MAX_UNMATCHED = 200
_LIKE_A_TIME = re.compile(r"\d[-:./]\d|\d{5}")


class Parsed(NamedTuple):
    stamp: re.Match[str]
    body: Body
    parts: re.Match[str]


def parse(line: str, form: LineFormat) -> Parsed | None:
    if stamp := form.stamp.match(line):
        for body in form.bodies:
            if parts := body.pattern.match(line, stamp.end()):
                return Parsed(stamp, body, parts)
    return None


def _format_error(source: Source, number: int, line: str) -> InputError:
    if line.count("\ufffd") + line.count("\0") > len(line) / 3:  # UTF-16 text is half NULs
        return source.error(number, "this is not UTF-8 text; save the log as UTF-8")
    return source.error(
        number,
        f"most lines are of no known form, such as {line[:80]!r}; see --format and --pattern",
    )


def read_best_fit(forms: list[LineFormat], source: Source, reading: Reading) -> Iterator[Message]:
    """Read with the first format that matches half of the lines examined so far."""
    matches = dict.fromkeys(forms, 0)
    for seen, line in enumerate(map(plain, source.peek(5 * SAMPLE_LINES)), 1):
        for form in forms:
            matches[form] += bool(parse(line, form) or (form.banner and form.banner.match(line)))
            if 2 * matches[form] >= seen:
                return _read_lines(source, form, reading)
    best = max(forms, key=matches.__getitem__)
    unmatched = next(each for each in source.lines() if not parse(plain(each[1]), best))
    raise NoLogError(_format_error(source, *unmatched))


def _read_lines(source: Source, form: LineFormat, reading: Reading) -> Iterator[Message]:
    """A line that matches no pattern is kept as a system line, and counted in a warning."""
    lines = ((number, plain(line)) for number, line in source.lines())
    reader = _Reader(source, form, reading, head := _read_head(lines, form))
    held = None  # a message is held back while the next line may continue it
    try:
        for number, line in chain(head, lines):
            if held and (more := _continuation(line, form)) is not None:
                held = replace(held, text=f"{held.text}\n{more}")
                reader.check_length(number, held.text)
            elif message := reader.read(number, line):
                if held:
                    yield held
                held = message if form.continuation and message.kind != "system" else None
                if not held:
                    yield message
    except InputError:
        yield from filter(None, [held])
        raise
    yield from filter(None, [held])
    reader.finish()


class _Reader:
    def __init__(
        self, source: Source, form: LineFormat, reading: Reading, head: list[Line]
    ) -> None:
        self._source, self._form, self._reading = source, form, reading
        self._matched = self._unmatched = 0
        self._first_unmatched: Line | None = None
        # A line with no time gets the previous line's. At the top, it gets the log's first time.
        self._clock = reading.clock()
        self._time = reading.day
        for number, line in head:
            self._read_time(number, line, parse(line, form))
        self._clock = reading.clock()
        self._origin = reading.identify(self._time.timestamp(), head[-1:] and head[-1][1])

    def read(self, number: int, line: str) -> Message | None:
        self.check_length(number, line)
        parsed, reading = parse(line, self._form), self._reading
        written = parsed and parsed.parts.groupdict().get("time")
        if written and self._matched and not _LIKE_A_TIME.search(written):
            parsed = None  # the user's pattern has matched a continuation line
        if not self._read_time(number, line, parsed):
            return None
        if parsed:
            self._matched += 1
            kind, speaker = parsed.body.kind, without_rank((parsed.parts["speaker"] or "").strip())
            text = parsed.parts["text"] or ""
            text = f"{parsed.body.wording} {text}".strip() if parsed.body.wording else text
        else:
            self._count_unmatched(number, line)
            stamp = self._form.stamp.match(line)
            kind, speaker, text = "system", "", line[stamp.end() if stamp else 0 :]
        name = f"{reading.prefix}{number}"
        return Message(
            reading.channel, name, speaker[:MAX_NAME], text, self._time, kind, None, self._origin
        )

    def check_length(self, number: int, text: str) -> None:
        if len(text) > MAX_TEXT:
            raise self._source.error(number, f"the message is longer than {MAX_TEXT:,} characters")

    def finish(self) -> None:
        if self._first_unmatched and self._unmatched > self._matched:
            raise _format_error(self._source, *self._first_unmatched)
        if self._first_unmatched:
            warnings.warn(
                f"{self._source.path}: kept {self._unmatched} line(s) of unknown form as system "
                f"lines; the first is line {self._first_unmatched[0] + 1}",
                stacklevel=1,
            )

    def _read_time(self, number: int, line: str, parsed: Parsed | None) -> bool:
        """Update the current time from a line. Return False for a banner, which is no message."""
        form = self._form
        try:
            if not parsed and form.banner and (banner := form.banner.match(line)):
                self._clock.set_date(banner.groupdict())
                return False
            if parsed and (written := parsed.parts.groupdict().get("time")):
                self._time = self._clock.read_text(written)
            elif stamp := parsed.stamp if parsed else form.stamp.match(line):
                self._time = self._clock.read_parts(stamp.groupdict()) or self._time
        except InputError as error:
            raise self._source.error(number, str(error)) from None
        return True

    def _count_unmatched(self, number: int, line: str) -> None:
        self._unmatched += 1
        self._first_unmatched = self._first_unmatched or (number, line)
        if self._unmatched > max(self._matched, _MAX_UNMATCHED):
            raise _format_error(self._source, *self._first_unmatched)


def _read_head(lines: Iterator[Line], form: LineFormat) -> list[Line]:
    """Return the log's first lines, up to and including the first one that has a time."""
    head = []
    for number, line in islice(lines, SAMPLE_LINES):
        head.append((number, line))
        if (parsed := parse(line, form)) and parsed.stamp.groupdict().get("hour", "any"):
            break
    return head


def _continuation(line: str, form: LineFormat) -> str | None:
    if not form.continuation or (form.banner and form.banner.match(line)):
        return None
    stamp = form.stamp.match(line)
    more = form.continuation.match(line, stamp.end() if stamp else 0)
    return more["text"] if more else None


for _name, _form in LINE_FORMATS.items():
    FORMATS.register(_name)(LogFormat(partial(read_best_fit, [_form])))
