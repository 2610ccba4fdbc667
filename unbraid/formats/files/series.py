"""Reads a log's date and its channel's name from its path.

Files whose paths differ only by a date are a series, and hold one channel.
"""

import os
import re
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path, PurePath
from typing import NamedTuple

from unbraid.core.message import MAX_NAME
from unbraid.formats.clock import EPOCH
from unbraid.formats.months import month_number

#: The number or date that logrotate adds to a file's name.
ROTATION = r"(?:\.(?P<number>\d{1,3})|-(?P<date>\d{8}))"
SUFFIX = re.compile(
    r"(?P<corpus>\.ascii|\.raw)?\.(?:txt|log|weechatlog|jsonl|ndjson|json|csv|tsv|parquet|annot)"
    rf"{ROTATION}?(?:\.gz)?$|\.gz$",
    re.IGNORECASE,
)

_NAME = (
    r"(?<![a-z])(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)(?![a-z])"
)
_ANY_MONTH = rf"(?:\d\d[-_. ]?{_NAME}|{_NAME}|\d\d?)"
_ANY_YEAR = r"(?<!\d)(?:19[7-9]\d|20\d\d)"
_YEAR, _MONTH, _DAY = rf"(?P<year>{_ANY_YEAR})", rf"(?P<month>{_ANY_MONTH})", r"(?P<day>\d\d?)"
_MM, _DD = r"(?P<month>\d\d)", r"(?P<day>\d\d)"
#: Up to two folders and the start of a name, between the parts of a date.
_BETWEEN = r"(?P<between>(?:[^/]{1,200}/){0,2}?(?:[^/]{0,200}[-_. ])?)"
_THEN_SUFFIX = r"(?=(?:\.[a-z]+)*$)"
_FULL_DATE = rf"(?<!\d)(?P<year>19[7-9]\d|2\d{{3}})(?P<mark>[-/._]?){_MM}(?P=mark){_DD}"
#: The ways to write a date in a path. The first that fits is used.
_DATES = [
    re.compile(rf"{pattern}(?!\d)", re.IGNORECASE)
    for pattern in (
        rf"{_YEAR}/{_MM}/(?P=month)[-_.]?{_DD}",  # 2025/03/03-31
        _FULL_DATE,  # 2025-03-31, 20250331, 2025/03/31
        rf"(?<!\d){_DAY}[-_. ]?(?P<month>{_NAME})[-_. ]?{_YEAR}",  # 31Mar2025
        rf"(?P<month>{_NAME})[-_. ]{_DAY},?[-_. ]{_YEAR}",  # March 31, 2025
        rf"{_YEAR}[-/._]{_MONTH}[-/._]{_DAY}",  # 2025/03-31, 2025-03/31, 2025/March/31
        rf"{_YEAR}{_MM}/{_DD}",  # 202503/31
        rf"(?<![^/]){_YEAR}/{_BETWEEN}{_MM}[-/._]?{_DD}{_THEN_SUFFIX}",  # 2025/net/#shed.03-31
        rf"(?<![^/]){_YEAR}[-/._]{_MONTH}/(?=#){_BETWEEN}{_DD}{_THEN_SUFFIX}",  # 2025/03/#shed.31
        rf"(?<!\d[-_.]){_YEAR}[-/._]{_MONTH}(?![-_.]\d)",  # 2025-03
        rf"(?<![a-z]){_YEAR}{_MM}",  # 202503
        rf"(?P<month>{_NAME})[-_. ]?{_YEAR}",  # March 2025
        # A year alone must be a whole name, or follow a channel's. room-2025.log may be an event.
        rf"(?<![^/]){_YEAR}(?:(?=/)|{_THEN_SUFFIX})",  # 2025/shed.log, shed/2025.log
        rf"(?P<between>#[^/]{{0,200}}\D[-_. ]){_YEAR}(?![a-z]|[-_.]\d)",  # #shed-2025
    )
]
_YEAR_LAST = re.compile(rf"(?<!\d)(\d\d)([-_.])(\d\d)\2({_ANY_YEAR})(?!\d)(?=[^/]*$)")
_A_PERIOD = rf"(?:{_ANY_YEAR}(?:[-_. ]?{_ANY_MONTH})?|{_NAME}[-_. ]?{_ANY_YEAR})"
#: Matches the folders of a year or a month, wherever they are, and of a day just above the file.
_DATE_FOLDERS = re.compile(
    rf"(?<![^/]){_A_PERIOD}(?:\.zip)?/(?:(?:{_ANY_MONTH}|q[1-4])/(?:\d\d?/)?)?"
    rf"|(?<![^/]){_ANY_YEAR}-?\d\d-?\d\d/(?=[^/]*$)",
    re.IGNORECASE,
)
_PERIOD_IN_FOLDER = re.compile(rf"{_A_PERIOD}(?![-_.]?\d)(?=[^/]*/[^/]*$)", re.IGNORECASE)


class Series(NamedTuple):
    #: The path without its date, which all files of the channel share.
    key: str
    channel: str
    #: Whether each file holds a day, rather than a month or a year.
    is_daily: bool


def stem(path: PurePath) -> str:
    name = SUFFIX.sub("", os.fsencode(path.name).decode(errors="replace")) or "log"
    return re.sub(r"^irc\.[^.]+\.(?=#)", "", name)[:MAX_NAME]  # WeeChat adds irc.NETWORK. to a name


def day_of(path: PurePath) -> datetime:
    """Return a path's last full date, even if that is only in the name of a folder."""
    dates = map(_date, reversed(list(re.finditer(rf"{_FULL_DATE}(?!\d)", path.as_posix()))))
    return next(filter(None, dates), EPOCH)


def puts_day_first(paths: list[PurePath]) -> bool | None:
    """Say how names such as 04-03-2025.log are to be read, or return None if none of them tells."""
    dates = list(filter(None, (_YEAR_LAST.search(path.name) for path in paths)))
    day_first, month_first = (any(int(date[at]) > 12 for date in dates) for at in (1, 3))
    return None if day_first == month_first else day_first


def series_of(path: PurePath, is_day_first: bool | None = None) -> tuple[Series, datetime] | None:
    """Return the series that a file belongs to, with the file's first day."""
    if (suffix := SUFFIX.search(path.name)) and suffix["corpus"]:
        return None
    text = path.as_posix()
    if is_day_first is not None:
        text = _YEAR_LAST.sub(r"\4-\3-\1" if is_day_first else r"\4-\1-\3", text)
    for pattern in _DATES:
        for match in reversed(list(pattern.finditer(text))):
            before, after = text[: match.start()], text[match.end() :]
            if "/" in after and not (re.fullmatch(r"/[^/]+", after) and before[-1:] in "/"):
                continue  # the date is only in a folder's name, such as an export's
            if day := _date(match):
                parts = match.groupdict()
                before = _DATE_FOLDERS.sub("", before + parts.get("between", ""))
                return _series(before, after if before else after.lstrip("/"), "day" in parts), day
    return None


def _series(before: str, after: str, is_daily: bool) -> Series:
    rest = PurePath(before + after) if (before + after)[-1:] not in "/" else PurePath(before, "_")
    name = SUFFIX.sub("", rest.name.rstrip("-._")).strip(" _-").rstrip(".")
    name = re.sub(r"(?i)\.log$", "", name).strip(" ._-")  # as in #shed_20250331.log.txt
    if name:  # The name tells the channel, so logs-2024/ and logs-2025/ may share it.
        before = _PERIOD_IN_FOLDER.sub("", before)
    name = name or Path(rest).absolute().parent.name.removesuffix(".zip")
    key = os.path.abspath(before + SUFFIX.sub("", after))  # noqa: PTH100
    return Series(key, stem(PurePath(name or "log")), is_daily)


def _date(match: re.Match[str]) -> datetime | None:
    parts = match.groupdict()
    month = parts.get("month", "1")
    with suppress(ValueError):  # A name that matches only by Unicode's rules of case is no month.
        number = int(month[:2]) if month[0].isdigit() else month_number(month) or 0
        return datetime(int(parts["year"]), number, int(parts.get("day", 1)), tzinfo=UTC)
    return None
