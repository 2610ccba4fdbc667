"""Reads dates and times that an app wrote in its user's locale, such as 4/3/25, 9:05 p. m."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date
from itertools import pairwise

from unbraid.formats.clock import Parts

#: The invisible characters that set the direction of text.
MARKS = "\u200e\u200f\u202a-\u202e\u2066-\u2069"
_GAP = rf"[ \xa0\u202f{MARKS}]"
_WORDS = r"(?>[^\W\d]|[.,'\u060c\u0900-\u0dff\u0e00-\u0e7f]|" + _GAP + ")"
_FIRST_MARK, _SECOND_MARK = rf"{_GAP}?(?P<mark>[-/.年]){_GAP}?", rf"{_GAP}?\.?[-/.月]{_GAP}?"
_SECOND = r"(?P<two>\d\d?|[^\W\d]{3,9})"
LOCAL_DATE = (
    rf"(?P<date>(?P<one>\d{{1,4}}){_FIRST_MARK}{_SECOND}{_SECOND_MARK}(?P<three>\d{{1,4}}))(?!\d)"
)
#: Words such as "klo" or "下午" can come before the time, and words such as "vorm." after it.
LOCAL_CLOCK = (
    rf"(?P<before>{_WORDS}{{0,16}})(?P<hour>\d\d?)(?:[:.]|{_GAP}h{_GAP})(?P<minute>\d\d)"
    rf"(?:[:.](?P<second>\d\d(?:\.\d{{1,9}})?))?"
    rf"(?P<zone> ?[+-](?:[01][0-9]|2[0-3]):?[0-5][0-9](?=[])]))?(?P<after>{_WORDS}{{0,20}})"
)
#: Old WhatsApp writes "Mar 4, 2014," and Discord "Monday, March 4, 2025". Programs' logs have
#: neither the second comma nor the whole weekday.
_ANY_DATE = (
    r"(?P<date>(?P<weekday>[A-Z][a-z]{2,5}day, )?"
    rf"(?P<one>\d{{1,4}}|(?P<named>[A-Z][a-z]{{2,8}}))(?(named) (?=\d)|{_FIRST_MARK}){_SECOND}"
    rf"(?(named), (?=\d{{4}}(?(weekday) |, ))|{_SECOND_MARK})(?P<three>\d{{1,4}}))(?!\d)"
)
#: A date and a time, in either order.
LOCAL_STAMP = (
    rf"(?=(?P<clock_first>\d\d?:\d\d(?::\d\d)?{_WORDS}{{1,9}})?{_ANY_DATE})"
    rf"(?(clock_first)|(?P=date)){LOCAL_CLOCK}(?(clock_first)(?P=date) ?)"
)

_MORNING = (
    "am vorm vormittags morgens fm ap dop de öö πμ pg sa ص 上午 早上 清晨 凌晨 午前 오전 새벽 "
    "morning mañana manhã madrugada matin pagi पूर्वाह्न सुबह"
)
_AFTERNOON = (
    "pm nachm nachmittags abends em ip odp du ös μμ ptg ch م 下午 傍晚 午後 오후 저녁 "
    "afternoon evening tarde soir sore अपराह्न शाम"
)
_NOON = "mittags noon mediodía siang 中午 दोपहर"
_NIGHT = "nachts night midnight noche noite malam 晚上 半夜 午夜 밤 रात"
#: For each word for a part of the day, the first of the twelve hours that it can stand for.
_FIRST_HOURS = {
    word: hour
    for hour, words in ((0, _MORNING), (12, _AFTERNOON), (10, _NOON), (18, _NIGHT))
    for word in words.split()
}
_NO_LETTER = re.compile(rf"[,\u060c]|{_GAP}")

#: The positions of the year, the month and the day.
Order = tuple[int, int, int]
DAY_FIRST, MONTH_FIRST, YEAR_FIRST = (2, 1, 0), (2, 0, 1), (0, 1, 2)


def standard_parts(parts: Parts, order: Order) -> Parts:
    """Turn the groups of `LOCAL_DATE` and `LOCAL_CLOCK` into those that a `Clock` reads."""
    hour, zone = int(parts["hour"] or 0), (parts.get("zone") or "").strip()
    for text in filter(None, (parts.get("before"), parts.get("after"))):
        words = _NO_LETTER.sub(" ", text).replace(".", "").lower().split() or [""]
        first = _FIRST_HOURS.get("".join(words), _FIRST_HOURS.get(words[-1]))
        if first is not None and hour <= 12:
            hour = (first + (hour - first) % 12) % 24
        zone = "Z" if words[-1] in ("z", "utc", "gmt") else zone
    if hour > 24 or int(parts["minute"] or 0) > 59 or float(parts["second"] or 0) >= 61:
        raise ValueError
    found = {**parts, "hour": str(hour % 24), "half": parts.get("half"), "zone": zone}
    if parts["date"]:
        year, found["month"], found["day"] = _in_order(parts, order)
        found["year"] = str(year)
    return found


def style(stamp: re.Match[str]) -> object:
    """Return what all the stamps that one app wrote in one locale have in common."""
    parts = stamp.groupdict()
    present = [bool(parts.get(name)) for name in ("open", "clock_first", "second")]
    words = (parts.get("before") or "") + (parts.get("after") or "")
    long_year = [bool(re.fullmatch(r"\d{4}", parts.get(name) or "")) for name in ("one", "three")]
    punctuation = parts.get("mark"), "," in words, stamp[0].endswith(": ")
    return present, long_year, punctuation, any(map(str.isalpha, words))


def stated_order(time_format: str | None) -> Order | None:
    """Return the order of the year, the month and the day in a format for `strptime`."""
    codes = "".join(re.findall("%-?([dmyY])", time_format or "")).lower()
    return {"dm": DAY_FIRST, "md": MONTH_FIRST, "ym": YEAR_FIRST}.get(codes[:2])


def likeliest_order(stamps: Sequence[Parts]) -> tuple[Order, bool]:
    """Return the order in which a log's dates exist and run forwards, and whether it is certain.

    Among equally good orders, the one in which the log spans the fewest days is taken.
    """
    first = stamps[0]
    is_american = (first.get("after") or "").strip() in ("AM", "PM") and first["mark"] == "/"
    is_padded = any((first[name] or "").startswith("0") for name in ("one", "two"))
    orders = [DAY_FIRST, MONTH_FIRST][:: -1 if is_american and not is_padded else 1]
    if not first.get("named") and int(first["one"] or 0) > 12:
        orders.append(YEAR_FIRST)
    dates = {order: list(_dates(stamps, order)) for order in orders}
    faults = {
        order: len(stamps) - len(days) + sum(one > other for one, other in pairwise(days))
        for order, days in dates.items()
    }
    orders = [order for order in orders if faults[order] == min(faults.values())]
    if first["mark"] == "." and DAY_FIRST in orders:  # no locale puts a month first with dots
        orders = [order for order in orders if order != MONTH_FIRST]
    best = min(orders, key=lambda o: (max(dates[o]) - min(dates[o])).days if dates[o] else 0)
    rivals = [order for order in orders if order != YEAR_FIRST and dates[order] != dates[best]]
    return best, not rivals


def _in_order(parts: Parts, order: Order) -> tuple[int, str, str]:
    fields = [parts[name] or "" for name in ("one", "two", "three")]
    if parts.get("named"):
        order = MONTH_FIRST
    elif len(fields[0]) == 4:
        order = YEAR_FIRST
    elif not fields[1].isdigit():
        order = DAY_FIRST
    year, month, day = (fields[at] for at in order)
    number = int(year)
    if len(year) <= 2:
        is_buddhist = (parts.get("before") or "").strip(", ") == "BE"
        number += 2500 if is_buddhist else 2000 if number < 80 else 1900
    # Thai phones count years in the Buddhist era.
    return number - (543 if 2500 <= number < 2700 else 0), month, day


def _dates(stamps: Iterable[Parts], order: Order) -> Iterable[date]:
    for parts in stamps:
        with suppress(ValueError):
            year, month, day = _in_order(parts, order)
            yield date(year, int(month), int(day))
