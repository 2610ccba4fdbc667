"""Reads a log in any of the line formats."""

import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import chain

from msgspec.structs import replace

from unbraid.core.errors import InputError
from unbraid.core.message import MAX_NAME, MAX_TEXT, Message
from unbraid.formats import FORMATS, LogFormat
from unbraid.formats.clock import AmbiguousDateError
from unbraid.formats.irc_text import plain, without_rank
from unbraid.formats.lines.choice import LINE_FORMATS, best_fit, is_known, tidied
from unbraid.formats.lines.format import LineFormat, Parsed, parse
from unbraid.formats.lines.irc import IRC_FORMATS
from unbraid.formats.lines.local_stamps import style
from unbraid.formats.lines.pasted import PastedLines
from unbraid.formats.lines.pattern_hint import format_error
from unbraid.formats.lines.times import LineTimes
from unbraid.formats.reading import Reading
from unbraid.formats.source import BLANKS, Line, NoLogError, Source

#: How many lines are examined to detect a format, or to find a log's first time.
SAMPLE_LINES = 20
#: Beyond this many odd lines, a log is refused as soon as they outnumber the sound ones.
_MAX_ODD = 200
#: A file is prose if it has this many lines with no stamp for each line that has one. If it has no
#: line of unknown form, only those at its end count, as the others are inside messages.
_PROSE_RATIO = 20
#: How many messages back a reply that quotes its parent can reach.
_LATEST = 200
_LIKE_A_TIME = re.compile(r"\d[-:./]\d|\d{5}")
_STAMP_SHAPE = re.compile(r"([\[(]?)(?:\w{3} \d\d )?\d{1,4}([-:./])\d\d?[-:./\])\s]")
#: What clients and loggers write between messages, with no stamp.
_NOTE = re.compile(
    r"(?:\*{3,4}|-{3,4}|-!-) +(?![ab]/)\w|-{40,}$|Session (?:Start|Close|Ident|Time)\b"
    r"|(?i:\W{0,9}(?:(?:start|stop|begin|end)\w{0,5} (?:of )?(?:log|logging|buffer)\b"
    r"|log(?:ging|file)? (?:opened|closed|started|stopped|ended)\b|day changed\b))"
)


def read_best_fit(forms: list[LineFormat], source: Source, reading: Reading) -> Iterator[Message]:
    if form := best_fit(forms, source):
        return _Reader(source, form, reading).read()
    sample = [plain(line) for line in source.peek(5 * SAMPLE_LINES)]
    lines = ((number, plain(line).strip(BLANKS)) for number, line in source.lines(as_written=True))
    failed = (
        each for each in lines if each[1] and not any(is_known(each[1], form) for form in forms)
    )
    raise NoLogError(format_error(source, next(failed, (0, "".join(sample[:1]))), sample))


class _Reader:
    """A line that is no message and continues none is kept as a system line, with a warning."""

    def __init__(self, source: Source, form: LineFormat, reading: Reading) -> None:
        self._source, self._form, self._reading = source, form, reading
        self._times = LineTimes(form, reading)
        self._pasted = PastedLines(source, form, self._times)
        self._channel, self._origin = reading.channel, ""
        self._matched = self._unmatched = self._bad_times = 0
        self._odd_lines: list[Line] = []  # the first lines that matched nothing
        self._time_error: InputError | None = None
        self._latest = deque[Message](maxlen=_LATEST)
        # A message is held back while the next line may continue it.
        self._held: Message | None = None
        self._first: Line | None = None  # the first line of the message that can be continued
        self._is_skipped = False  # whether that message has a bad time
        self._more: list[str] = []
        self._length = self._blanks = 0
        self._guessed = 0  # how many of its lines were joined only because they have no stamp
        self._all_guessed = 0
        self._first_guessed: Line = (0, "")

    def read(self) -> Iterator[Message]:
        source = self._source
        lines: Iterator[Line] = (
            (n, tidied(plain(line), self._form)) for n, line in source.lines(as_written=True)
        )
        try:
            lines = self._read_head(self._times.settle_order(source, lines))
            for number, written in self._pasted.follow(lines):
                if not (line := written.lstrip(BLANKS)):
                    self._blanks += 1
                elif not self._join(number, written, line, parsed := self._parse(line)):
                    if self._held:
                        yield self._release(self._held)
                    self._start(number, written, line, parsed)
                if self._held and source.pauses_after(number + 1):
                    yield self._release(self._held)
        except InputError:
            if self._held:
                yield self._release(self._held)
            raise
        guessed = self._all_guessed if self._unmatched else self._guessed
        if guessed > (_PROSE_RATIO * self._matched if self._matched > 1 else 1):
            raise self._format_error(min([*self._odd_lines, self._first_guessed]))
        if self._held:
            yield self._release(self._held)
        self._check(0)
        if self._unmatched:
            source.warn(
                "unknown form",
                f"{source.path}: kept {self._unmatched} line(s) of unknown form as system "
                f"lines; the first is line {self._odd_lines[0][0] + 1}",
            )

    def _read_head(self, lines: Iterator[Line]) -> Iterator[Line]:
        """Find the log's first time, its origin and its title. Return the lines that are left."""
        head: list[Line] = []
        form, last, seen, title = self._form, "", 0, None
        for number, written in lines:
            head.append((number, written))
            if not (line := written.lstrip(BLANKS)):
                continue
            last, seen, parsed = line, seen + 1, parse(line, form)
            if form.title and (title := title or form.title.match(line)):
                self._channel = title["channel"][:MAX_NAME]
                if form.banner and form.banner.match(line):  # the header ends here
                    head, seen = [], 0
            with suppress(InputError):
                self._times.read(line, parsed)
                if parsed and parsed.stamp.groupdict().get("hour", "any"):
                    break
            if seen == SAMPLE_LINES * (50 if title else 1):
                break
        self._times.restart()
        self._origin = self._reading.identify(self._times.time.timestamp(), last)
        return chain(head, lines)

    def _parse(self, line: str) -> Parsed | None:
        parsed = parse(line, self._form)
        written = parsed and "time" in parsed.parts.re.groupindex and parsed.parts["time"]
        if written and self._matched and not _LIKE_A_TIME.search(written):
            return None  # the user's pattern has matched a continuation line
        return parsed

    def _join(self, number: int, written: str, line: str, parsed: Parsed | None) -> bool:
        """Add a line to the message above it, if it continues that message."""
        form, first = self._form, self._first
        if parsed and first and form.is_app and form.continuation:
            is_indented = written[0] == "\t" != first[1][0]
            if is_indented or self._pasted.is_inside(number, parsed.stamp, first):
                parsed = None  # a chat or a log was pasted into the message
        elif first and form.is_app and form.continuation:
            own, other = form.stamp.match(written), form.stamp.match(first[1])
            if own and other and style(own) == style(other):
                return False  # the app wrote this line, in a form that is not known
        elif parsed and first and parsed.lacks_time:
            above = parse(first[1].lstrip(BLANKS), form)
            parsed = parsed if above and above.lacks_time else None
        if not first or parsed or (form.banner and form.banner.match(line)):
            return False
        stamp = form.stamp.match(line)
        start = stamp.end() if stamp and not form.is_app else 0
        more = form.continuation and form.continuation.match(line if start else written, start)
        if not more:
            if (stamp and stamp.end()) or _is_apart(written, first[1], form):
                return False
            self._first_guessed = self._first_guessed if self._guessed else (number, line)
            self._guessed += 1
            self._all_guessed += 1
        text = more["text"] if more else written
        if self._held:
            if self._length <= MAX_TEXT:
                self._more += [""] * min(self._blanks, MAX_TEXT) + [text]
                self._length += self._blanks + 1 + len(text)
        elif not self._is_skipped:  # a pipe paused inside the message, so this part stands alone
            name = f"{self._reading.prefix}{number}"
            self._held = replace(self._latest[-1], id=name, text=text, reply_to=None)
            self._length = len(text)
        self._blanks = 0
        return True

    def _start(self, number: int, written: str, line: str, parsed: Parsed | None) -> None:
        form, reading = self._form, self._reading
        self._first, self._is_skipped, self._blanks, self._guessed = None, False, 0, 0
        try:
            if not self._times.read(line, parsed):
                return
        except InputError as error:
            self._time_error = self._time_error or self._source.error(number, str(error))
            if isinstance(error, AmbiguousDateError):
                raise self._source.error(number, str(error)) from None
            self._first, self._is_skipped = (number, written), True
            self._bad_times += 1
            self._check(_MAX_ODD)
            self._skip(number, "its date or time cannot be read")
            return
        if parsed:
            self._matched += 1
            kind, speaker = parsed.body.kind, (parsed.parts["speaker"] or "").strip()
            speaker = speaker if form.is_app else without_rank(speaker)
            text = parsed.parts["text"] or ""
            text = f"{parsed.body.wording} {text}".strip() if parsed.body.wording else text
            if kind != "system" or (form.is_app and form.continuation):
                self._first = number, written
        else:
            self._unmatched += 1
            if len(self._odd_lines) < _MAX_ODD:
                self._odd_lines.append((number, line[:1000]))
            self._check(_MAX_ODD)
            stamp = form.stamp.match(line)
            kind, speaker, text = "system", "", line[stamp.end() if stamp else 0 :]
        name, time = f"{reading.prefix}{number}", self._times.time
        self._held = Message(
            self._channel, name, speaker[:MAX_NAME], text, time, kind, None, self._origin
        )
        self._length = len(text)

    def _release(self, message: Message) -> Message:
        if self._more or self._length > MAX_TEXT:
            text = "\n".join([message.text, *self._more]).lstrip("\n")
            if self._length > MAX_TEXT:
                reason = f"all but the first {MAX_TEXT:,} characters of a longer message"
                self._skip(int(message.id.removeprefix(self._reading.prefix)), reason)
            message, self._more = replace(message, text=text[:MAX_TEXT]), []
        if self._form.finish:
            message = self._form.finish(message, self._latest)
        self._held = None
        self._latest.append(message)
        return message

    def _skip(self, number: int, reason: str) -> None:
        self._reading.skipped.add("record", self._source.place(number), reason)

    def _check(self, allowed: int) -> None:
        """Refuse the log if its odd lines are more than are allowed, and outnumber the others."""
        if self._time_error and self._bad_times > max(self._matched, allowed):
            raise self._time_error
        if self._unmatched > max(self._matched, allowed):
            raise self._format_error(self._odd_lines[0])

    def _format_error(self, failed: Line) -> InputError:
        return format_error(self._source, failed, [line for _, line in self._odd_lines or [failed]])


def _is_apart(line: str, above: str, own: LineFormat) -> bool:
    """Whether a line is a client's note, or has a stamp that the log's format does not know."""
    if not (shape := _STAMP_SHAPE.match(line)):
        return not own.is_app and bool(_NOTE.match(line))
    other = _STAMP_SHAPE.match(above)
    is_alike = other and other.groups() == shape.groups()
    return bool(is_alike) or any(parse(line, form) for form in IRC_FORMATS.values())


for _name, _form in LINE_FORMATS.items():
    FORMATS.register(_name)(LogFormat(partial(read_best_fit, [_form])))
