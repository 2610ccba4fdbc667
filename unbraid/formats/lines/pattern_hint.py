"""Explains why no format fits a file, and suggests a `--pattern` from the file's own lines."""

import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress

from unbraid.core.errors import InputError
from unbraid.formats.clock import EPOCH, Clock
from unbraid.formats.lines.local_stamps import LOCAL_DATE, likeliest_order
from unbraid.formats.source import Line, Source

_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DATE = (
    r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6},? )?(?:\d{1,4}[-/.]\d\d?(?:[-/.]\d{1,4})?"
    rf"|\d\d?[ /-]{_MONTH}(?:[ /-]\d{{2,4}})?|{_MONTH} +\d\d?(?:,? \d{{4}})?)"
)
_CLOCK = r"\d\d?[:.h]\d\d(?:[:.]\d\d(?:[.,]\d+)?)?(?:\s?[AaPp][Mm]\b)?(?:Z|[+-]\d\d:?\d\d)?"
_TIME = re.compile(
    rf"(?<!\d)(?:{_DATE}(?:[^\w\n]{{1,4}}|[T_]|,? at ){_CLOCK}|(?=\d\d?:){_CLOCK}"
    r"|1\d{9}(?:\d{3}|\.\d+)?)(?!\d)"
)
_PUNCTUATION = re.compile(r"[^\w@#+]*")
#: The punctuation that may end a name.
_NAME_END = re.compile(r"\s*(?:\t|[:>|;,\])»→=]+|\s-+\s)\s*")
_PLAINEST = r"(?P<speaker>[^:]+): (?P<text>.*)"
_NAME, _TEXT = "(?P<speaker>.+?)", "(?P<text>.*)"


def format_error(source: Source, failed: Line, lines: Sequence[str]) -> InputError:
    number, line = failed
    if line.count("\ufffd") + line.count("\0") > len(line) / 3:  # UTF-16 text is half NULs
        return source.error(number, "this is not UTF-8 text; save the log as UTF-8")
    return source.error(
        number,
        f"most lines are of no known form, such as {line[:80]!r}; "
        f"give --format, or start from {shlex.join(suggested_options(lines))}",
    )


def suggested_options(lines: Sequence[str]) -> list[str]:
    """Return the options that read the most of these lines."""
    # A long run of spaces would make the suggested patterns slow to try.
    lines = [re.sub(r"(\s{4})\s+", r"\1", line[:300]) for line in lines]
    timed = [time for line in lines if (time := _TIME.search(line, 0, 120))]
    patterns = [each for time in timed[:8] for each in _patterns(time)]
    if len(timed) * 10 < len(lines) or not patterns:
        is_angled = 2 * sum(line.startswith("<") for line in lines) > len(lines)
        return ["--pattern", rf"<{_NAME}>\s*{_TEXT}" if is_angled else _PLAINEST]

    def merit(pattern: str) -> tuple[float, bool]:
        # A bare space ends a name in any line, so it must do much better than punctuation.
        names = [each["speaker"] for line in lines if (each := re.match(pattern, line))]
        short = sum(len(name.split()) <= 4 for name in names)
        return short * (0.5 if rf"{_NAME}\s+{_TEXT}" in pattern else 1), len(set(names)) > 1

    pattern = max(dict.fromkeys(patterns), key=merit)
    times = [each["time"] for line in lines if (each := re.match(pattern, line))]
    for time_format in (None, _time_format(times)):
        with suppress(InputError):
            clock = Clock(EPOCH, time_format)
            for written in times[:5]:
                clock.read_text(written)
            return ["--pattern", pattern] + (["--time-format", time_format] if time_format else [])
    return ["--pattern", pattern.replace("?P<time>", "?:")]


def _patterns(time: re.Match[str]) -> Iterator[str]:
    """Yield the ways in which a line may divide into its time, a name and a text."""
    before, after = time.string[: time.start()], time.string[time.end() :]
    stamp = f"(?P<time>{_like(time[0])})"
    gap = _leading_punctuation(after)
    if re.search(r"[^\W\d]", before):  # the name may come first
        opening, closing = _leading_punctuation(before), _leading_punctuation(before[::-1])[::-1]
        name_first = f"{_like(opening)}{_NAME}{_like(closing)}{stamp}"
        yield f"{name_first}{_like(gap.rstrip())}\\s*{_TEXT}"
        start = f".*?{_like(closing)}{stamp}{_like(gap)}"
    else:
        start = f"{_like(before)}{stamp}{_like(gap)}"
    if end := _NAME_END.search(after, len(gap) + 1):
        yield f"{start}{_NAME}{_like(end[0])}{_TEXT}"
    yield rf"{start}{_NAME}\s+{_TEXT}"


def _leading_punctuation(text: str) -> str:
    found = _PUNCTUATION.match(text)
    return found[0] if found else ""


def _like(text: str) -> str:
    """Return a printable pattern for any text that has the same punctuation."""

    def generalised(part: re.Match[str]) -> str:
        if part.lastgroup:
            return {"digits": r"\d+", "word": "[A-Za-z]+", "space": r"\s+"}[part.lastgroup]
        if part[0] in r".^$*+?{}[]\|()":
            return "\\" + part[0]
        return part[0] if part[0].isprintable() else ascii(part[0])[1:-1]

    return re.sub(
        r"(?P<digits>\d+)|(?P<word>[A-Za-z]+)|(?P<space>\t*[^\S\t]\s*)|.", generalised, text
    )


def _time_format(times: Sequence[str]) -> str | None:
    """Return a format for `strptime` that fits numeric dates, with the likelier order."""
    dates = [date for time in times if (date := re.match(LOCAL_DATE, time))]
    if not dates:
        return None
    first = dates[0]
    order, _ = likeliest_order([date.groupdict() for date in dates])
    order = (0, 1, 2) if len(first["one"]) == 4 else order
    year = "%Y" if 4 in (len(first["one"]), len(first["three"])) else "%y"
    codes = [code for _, code in sorted(zip(order, (year, "%m", "%d"), strict=True))]
    text, halves = re.subn(r"(?i)[ap]m\b", "%p", first.string.replace("%", "%%"))
    codes += ["%I" if halves else "%H", "%M", "%S", "%f"]
    written = re.sub(r"\d+", lambda _: codes.pop(0) if codes else "", text)
    return re.sub(r"\s", " ", written) if "".join(written.split()).isprintable() else None
