"""The line format of the Ubuntu IRC corpus, and of the other channels labelled like it.

[03:41] <ana> is the kiln free?
[03:42]  * bo waves
=== cy has joined #pottery
pottery 2018-05-29 [21:20:37] <ana> with the channel and the date in front
"""

import re
import warnings
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import chain, islice

from unbraid.connectors.irc_text import plain
from unbraid.connectors.logs.clock import DayClock
from unbraid.connectors.logs.source import Line, Source, identity
from unbraid.core.message import MAX_TEXT, Kind, Message

_STAMP = re.compile(
    r"(?:(?:\S+\s+)?(?P<date>\d{4}-\d\d-\d\d)\s+)?"
    r"\[(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d))?"
    r"(?:\s?(?P<half>[AaPp])[Mm])?\]\s*"
)
_UNSTAMPED = re.compile(r"(?:(?:\S+\s+)?\d{4}-\d\d-\d\d\s+)?(?====)")
_EVENT = (
    r"(?:\[\S*\]\s+|\(\S*\)\s+)?(?i:has (?:joined|left|quit)\b|is now known as |was kicked "
    r"|(?:entered|left) the room|changed the topic|mode \().*"
)
_NICK = r"(?P<speaker>\S{1,200})"
_BODIES: tuple[tuple[Kind, re.Pattern[str]], ...] = (
    ("message", re.compile(r"<(?P<speaker>[^>]{1,200})>\s*(?P<text>.*)")),
    ("action", re.compile(rf"\*\s+{_NICK}(?:\s+|$)(?P<text>.*)")),
    ("message", re.compile(r"-(?P<speaker>[^\s:]{1,200})(?::\S+)?-\s+(?P<text>.*)")),  # a notice
    ("message", re.compile(r"\((?P<speaker>[^\s/]{1,200})/#\S+\)\s+(?P<text>.*)")),
    ("system", re.compile(r"===\s+(?P<speaker>)(?P<text>(?:mode/|\.\.\[topic|Topic |Netsplit).*)")),
    (
        "system",
        re.compile(rf"===\s+(?P<speaker>\S{{1,99}}(?:\] \S{{1,99}})?)\s+(?P<text>{_EVENT})"),
    ),
    ("action", re.compile(rf"===\s+{_NICK}(?:\s+|$)(?P<text>.*)")),  # as logs did until 2007
)
#: A file is refused if most of its first lines, up to this many, fit no pattern.
_TRIAL = 20


def read_corpus_log(source: Source, lines: Iterable[Line]) -> Iterator[Message]:
    """A line that fits no pattern is kept as a system line, and counted in a warning."""
    lines = ((number, plain(line)) for number, line in lines)
    opening = _read_opening(source, lines)
    day = _first_day(source)
    channel, origin, clock = source.name, _identity(day, opening), DayClock(day)
    # System lines have no time. Each takes that of the line above; at the top, the one below.
    times = (_time(source, n, match, clock) for n, line in opening if (match := _STAMP.match(line)))
    time = next(times, None) or clock.read(timedelta())

    misfits, first_misfit = 0, 0
    for number, line in chain(opening, lines):
        if len(line) > MAX_TEXT:
            raise source.error(number, f"the message is longer than {MAX_TEXT:,} characters")
        stamp, body = _split(line)
        if stamp:
            time = _time(source, number, stamp, clock)
        if body is None:
            misfits, first_misfit = misfits + 1, first_misfit if misfits else number
        kind, speaker, text = body or ("system", "", line[stamp.end() if stamp else 0 :])
        yield Message(channel, str(number), speaker, text, time, kind, None, origin)
    if misfits:
        warnings.warn(
            f"{source.path}: kept {misfits} line(s) of unknown form as system lines; "
            f"the first is line {first_misfit + 1}",
            stacklevel=1,
        )


def _split(line: str) -> tuple[re.Match[str] | None, tuple[Kind, str, str] | None]:
    stamp = _STAMP.match(line)
    if prefix := stamp or _UNSTAMPED.match(line):
        for kind, pattern in _BODIES:
            if body := pattern.match(line, prefix.end()):
                return stamp, (kind, body["speaker"].strip(), body["text"])
    return stamp, None


def _read_opening(source: Source, lines: Iterator[Line]) -> list[Line]:
    """Just enough lines to be sure of the format and to have a time, as a pipe may be slow."""
    opening, misfits = [], []
    for number, line in islice(lines, _TRIAL):
        opening.append((number, line))
        stamp, body = _split(line)
        if body is None:
            misfits.append((number, line))
        elif stamp and 2 * len(misfits) <= len(opening):
            break
    if 2 * len(misfits) > len(opening):
        number, line = misfits[0]
        if line.count("\ufffd") > len(line) / 3:  # UTF-16 has a NUL beside each letter
            raise source.error(number, "this is not UTF-8 text; save the log as UTF-8")
        raise source.error(
            number, f"expected '[12:34] <nick> text' or a JSON object, but found {line[:80]!r}"
        )
    return opening


def _identity(day: datetime, opening: list[Line]) -> str:
    first = next((line for _, line in opening if _STAMP.match(line)), opening[:1])
    return identity(day.timestamp(), first)


def _first_day(source: Source) -> datetime:
    """The last date in the path (2016-12-19_20.raw.txt, 2016/12/19/#ubuntu.txt), or the epoch."""
    for year, month, day in re.findall(
        r"(19[7-9]\d|2\d{3})[-/](\d\d)[-/](\d\d)", source.path.as_posix()
    )[::-1]:
        try:
            return datetime(int(year), int(month), int(day), tzinfo=UTC)
        except ValueError:
            continue
    return datetime.fromtimestamp(0, UTC)


def _time(source: Source, number: int, stamp: re.Match[str], clock: DayClock) -> datetime:
    hour = int(stamp["hour"])
    if stamp["half"]:
        hour = hour % 12 + (12 if stamp["half"] in "Pp" else 0)
    shown = timedelta(seconds=3600 * hour + 60 * int(stamp["minute"]) + int(stamp["second"] or 0))
    if not stamp["date"]:
        return clock.read(shown)
    if not "1970" <= stamp["date"] < "3000":
        raise source.error(number, "the year must be from 1970 to 2999")
    try:
        return datetime.fromisoformat(stamp["date"]).replace(tzinfo=UTC) + shown
    except ValueError:
        raise source.error(number, f"{stamp['date']} is not a date") from None
