"""Reads any of `line_formats`."""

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
from unbraid.formats.clock import Clock
from unbraid.formats.irc_text import plain, without_rank
from unbraid.formats.line_formats import LINE_FORMATS, Body, LineFormat
from unbraid.formats.reading import Reading
from unbraid.formats.source import Line, NoLogError, Source

#: How many lines are looked at to tell a format, or to find a first time.
TRIAL = 20
#: After so many lines of no known form, a log is refused as soon as they are most of it.
_TOO_MANY = 200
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


def refusal(source: Source, number: int, line: str) -> InputError:
    if line.count("\ufffd") + line.count("\0") > len(line) / 3:  # UTF-16 has a NUL to each letter
        return source.error(number, "this is not UTF-8 text; save the log as UTF-8")
    return source.error(
        number,
        f"most lines are of no known form, such as {line[:80]!r}; see --format and --pattern",
    )


def read_best_fit(forms: list[LineFormat], source: Source, reading: Reading) -> Iterator[Message]:
    """Read with the first of the formats that fits half of the lines so far."""
    fits = dict.fromkeys(forms, 0)
    for seen, line in enumerate(map(plain, source.peek(5 * TRIAL)), 1):
        for form in forms:
            fits[form] += bool(parse(line, form) or (form.banner and form.banner.match(line)))
            if 2 * fits[form] >= seen:
                return _read_lines(source, form, reading)
    best = max(forms, key=fits.__getitem__)
    misfit = next(each for each in source.lines() if not parse(plain(each[1]), best))
    raise NoLogError(refusal(source, *misfit))


def _read_lines(source: Source, form: LineFormat, reading: Reading) -> Iterator[Message]:
    """A line that fits no pattern is kept as a system line, and counted in a warning."""
    lines = ((number, plain(line)) for number, line in source.lines())
    reader = _Reader(source, form, reading, opening := _opening(lines, form))
    held = None  # a message that the next line may go on with
    try:
        for number, line in chain(opening, lines):
            if held and (more := _sequel(line, form)) is not None:
                held = replace(held, text=f"{held.text}\n{more}")
                reader.check_length(number, held.text)
            elif message := reader.read(number, line):
                if held:
                    yield held
                held = message if form.sequel and message.kind != "system" else None
                if not held:
                    yield message
    except InputError:
        yield from filter(None, [held])
        raise
    yield from filter(None, [held])
    reader.conclude()


class _Reader:
    def __init__(
        self, source: Source, form: LineFormat, reading: Reading, opening: list[Line]
    ) -> None:
        self._source, self._form, self._reading = source, form, reading
        self._fits = self._misfits = 0
        self._first_misfit: Line | None = None
        # A line with no time takes that of the line above; at the top, the one below.
        self._clock = Clock(reading.day, reading.options.time_format)
        self._time = reading.day
        for number, line in opening:
            self._read_time(number, line, parse(line, form))
        self._clock = Clock(reading.day, reading.options.time_format)
        self._origin = reading.identify(self._time.timestamp(), opening[-1:] and opening[-1][1])

    def read(self, number: int, line: str) -> Message | None:
        self.check_length(number, line)
        parsed, reading = parse(line, self._form), self._reading
        written = parsed and parsed.parts.groupdict().get("time")
        if written and self._fits and not _LIKE_A_TIME.search(written):
            parsed = None  # the user's pattern has caught the second line of a message
        if not self._read_time(number, line, parsed):
            return None
        if parsed:
            self._fits += 1
            kind, speaker = parsed.body.kind, without_rank((parsed.parts["speaker"] or "").strip())
            text = parsed.parts["text"] or ""
            text = f"{parsed.body.wording} {text}".strip() if parsed.body.wording else text
        else:
            self._note_misfit(number, line)
            stamp = self._form.stamp.match(line)
            kind, speaker, text = "system", "", line[stamp.end() if stamp else 0 :]
        name = f"{reading.prefix}{number}"
        return Message(
            reading.channel, name, speaker[:MAX_NAME], text, self._time, kind, None, self._origin
        )

    def check_length(self, number: int, text: str) -> None:
        if len(text) > MAX_TEXT:
            raise self._source.error(number, f"the message is longer than {MAX_TEXT:,} characters")

    def conclude(self) -> None:
        if self._first_misfit and self._misfits > self._fits:
            raise refusal(self._source, *self._first_misfit)
        if self._first_misfit:
            warnings.warn(
                f"{self._source.path}: kept {self._misfits} line(s) of unknown form as system "
                f"lines; the first is line {self._first_misfit[0] + 1}",
                stacklevel=1,
            )

    def _read_time(self, number: int, line: str, parsed: Parsed | None) -> bool:
        """False for a banner, which is no message."""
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

    def _note_misfit(self, number: int, line: str) -> None:
        self._misfits += 1
        self._first_misfit = self._first_misfit or (number, line)
        if self._misfits > max(self._fits, _TOO_MANY):
            raise refusal(self._source, *self._first_misfit)


def _opening(lines: Iterator[Line], form: LineFormat) -> list[Line]:
    """Up to the first line that has a time."""
    opening = []
    for number, line in islice(lines, TRIAL):
        opening.append((number, line))
        if (parsed := parse(line, form)) and parsed.stamp.groupdict().get("hour", "any"):
            break
    return opening


def _sequel(line: str, form: LineFormat) -> str | None:
    if not form.sequel or (form.banner and form.banner.match(line)):
        return None
    stamp = form.stamp.match(line)
    more = form.sequel.match(line, stamp.end() if stamp else 0)
    return more["text"] if more else None


for _name, _form in LINE_FORMATS.items():
    FORMATS.register(_name)(LogFormat(partial(read_best_fit, [_form])))
