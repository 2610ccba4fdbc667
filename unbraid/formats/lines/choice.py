"""All line formats by name, in the order in which they are tried, and the choice among them."""

from dataclasses import dataclass

from unbraid.formats.irc_text import plain
from unbraid.formats.lines.discord import DISCORD
from unbraid.formats.lines.format import LineFormat, Parsed, parse
from unbraid.formats.lines.irc import IRC_FORMATS
from unbraid.formats.lines.name_colon import NAME_COLON
from unbraid.formats.lines.whatsapp import WHATSAPP
from unbraid.formats.lines.zoom import ZOOM
from unbraid.formats.source import Source

LINE_FORMATS = IRC_FORMATS | {
    "whatsapp": WHATSAPP,
    "zoom": ZOOM,
    "discord-text": DISCORD,
    "name-colon": NAME_COLON,
}

#: The choice is made once a format fits this many lines, or this many lines have been examined.
_ENOUGH_FITS, _MAX_EXAMINED = 20, 2000


@dataclass
class _Tally:
    form: LineFormat
    #: How many lines the format knows, and how many of those any other text would hardly have.
    known: int = 0
    distinctive: int = 0
    #: How many lines come before the first that it knows.
    lines_before: int = 0

    def add(self, is_distinctive: bool, position: int) -> None:
        self.lines_before = self.lines_before if self.known else position
        self.known += 1
        self.distinctive += is_distinctive


def best_fit(forms: list[LineFormat], source: Source) -> LineFormat | None:
    """Choose the format that fits the most lines at the top of a file, if one fits well enough."""
    tallies, first = _count(forms, source)
    if not (tallies := [each for each in tallies if each.distinctive]):
        return None
    best = max(tallies, key=lambda each: each.distinctive)
    if best.form.is_app:  # between apps, notices count too
        best = max((each for each in tallies if each.form.is_app), key=lambda each: each.known)
    if best.lines_before and not ((stamp := best.form.stamp.match(first)) and stamp.end()):
        for each in tallies:  # the lines of `best` may have been pasted into an app's first message
            if each.form.is_app and each.form.continuation and not each.lines_before:
                return each.form
    return best.form if best.known >= min(best.lines_before, _ENOUGH_FITS) else None


def _count(forms: list[LineFormat], source: Source) -> tuple[list[_Tally], str]:
    """Count the lines that each format fits, and return the first line too."""
    tallies, first, position = [_Tally(form) for form in forms], "", -1
    has_times = None  # the first speech tells whether the log has times
    for line in map(plain, source.peek(_MAX_EXAMINED, shows_pauses=True)):
        if not line:
            if has_times is not None:
                break  # a live pipe has paused
            continue
        first, position = first or line, position + 1
        for tally in tallies:
            form, text = tally.form, tidied(line, tally.form)
            if form.title and forms[1:] and not tally.known:  # only its header tells such a format
                if form.title.match(text) and is_known(first, form):
                    tally.add(True, 0)
            elif not (parsed := parse(text, form)):
                if form.banner and form.banner.match(text):
                    tally.add(True, position)
            elif not (has_times and parsed.lacks_time):  # or else it is part of a message
                tally.add(is_distinctive := _is_distinctive(parsed, form), position)
                if has_times is None and is_distinctive and parsed.body.kind != "system":
                    has_times = not parsed.lacks_time
        if any(each.distinctive >= _ENOUGH_FITS for each in tallies):
            break
    return tallies, first


def _is_distinctive(parsed: Parsed, form: LineFormat) -> bool:
    if parsed.lacks_time and parsed.body.kind == "action":
        return False  # it may be an item of a list
    is_marked = parsed.stamp.end() or parsed.stamp.string.startswith("===")
    return bool(parsed.parts["speaker"] or (is_marked and not form.is_app))


def is_known(line: str, form: LineFormat) -> bool:
    line = tidied(line, form)
    return bool(parse(line, form) or (form.banner and form.banner.match(line)))


def tidied(line: str, form: LineFormat) -> str:
    """Replace the no-break spaces that apps write, or that are a line's only spaces."""
    return line.replace("\xa0", " ") if form.is_app or " " not in line else line
