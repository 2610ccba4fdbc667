"""All line formats by name, in the order in which they are tried, and the choice among them."""

from collections import Counter

from unbraid.formats.app_formats import APP_FORMATS
from unbraid.formats.irc_formats import IRC_FORMATS
from unbraid.formats.irc_text import plain
from unbraid.formats.line_format import LineFormat, parse
from unbraid.formats.source import Source

LINE_FORMATS = IRC_FORMATS | APP_FORMATS

#: The choice is made once a format fits this many lines, or this many lines have been examined.
_ENOUGH_FITS, _MAX_EXAMINED = 20, 2000


def best_fit(forms: list[LineFormat], source: Source) -> LineFormat | None:
    """Choose the format that fits the most lines at the top of a file, if one fits well enough."""
    fits, known = Counter[int](), Counter[int]()  # by position in `forms`
    tops: dict[int, int] = {}  # how many lines come before the first that a format knows
    early = None  # the first IRC format to fit half of the lines, often by its banner
    first, seen = "", 0
    has_speech = has_times = False  # the first speech tells whether the log has times
    for line in map(plain, source.peek(_MAX_EXAMINED, shows_pauses=True)):
        if not line:
            if fits:
                break  # a live pipe has paused
            continue
        first, seen = first or line, seen + 1
        for at, form in enumerate(forms):
            if form.title and forms[1:] and at not in tops:  # only its header tells such a format
                if not (form.title.match(tidied(line, form)) and fit(first, form)):
                    continue
                tops[at], fits[at] = 0, 1
            if (is_telling := fit(line, form)) is not None:
                if (parsed := parse(line, form)) and parsed.lacks_time:
                    if has_times:  # so this line is part of a message
                        continue
                    is_telling = parsed.body.kind == "message"  # an action may be a list's item
                elif parsed and is_telling and parsed.stamp.end() and not has_speech:
                    has_times = True
                has_speech |= bool(parsed and is_telling and parsed.body.kind != "system")
                tops.setdefault(at, seen - 1)
                known[at] += 1
                if is_telling:
                    fits[at] += 1
                if early is None and not form.is_app and 2 * fits[at] >= seen:
                    early = at
        if max(fits.values(), default=0) >= _ENOUGH_FITS:
            break
    best = max(range(len(forms)), key=fits.__getitem__)
    if fits and forms[best].is_app:  # between apps, notices count too
        best = max((at for at in sorted(fits) if forms[at].is_app), key=known.__getitem__)
    stamp = forms[best].stamp.match(first)
    for at in fits:  # another format's lines may have been pasted into an app's first message
        is_multiline = forms[at].is_app and forms[at].continuation
        if is_multiline and tops[at] == 0 < tops[best] and not (stamp and stamp.end()):
            return forms[at]
    if early is not None and not forms[best].is_app and 2 * fits[early] >= fits[best]:
        return forms[early]
    is_enough = fits[best] >= min(tops.get(best, 1) or 1, _ENOUGH_FITS)
    return forms[best] if is_enough else None


def tidied(line: str, form: LineFormat) -> str:
    """Replace the no-break spaces that apps write in times and names."""
    return line.replace("\xa0", " ") if form.is_app else line


def fit(line: str, form: LineFormat) -> bool | None:
    """Return None for an unknown line, and False for a notice, which any log might have."""
    line = tidied(line, form)
    if parsed := parse(line, form):
        return not form.is_app or bool(parsed.parts["speaker"])
    return True if form.banner and form.banner.match(line) else None
