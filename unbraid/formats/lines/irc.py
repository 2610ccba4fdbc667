"""The logs of IRC clients and bots. They share the bodies of `irc_bodies`.

irssi         23:52 <@ana> is the kiln free?
weechat       2025-03-04 23:52:20⇥@ana⇥is the kiln free?
znc, eggdrop  [23:52:20] <ana> is the kiln free?
hexchat       Mar 04 23:52:20 <ana>⇥is the kiln free?
konversation  [Tue Mar 4 2025] [23:52:20] <ana>⇥is the kiln free?
limnoria      2025-03-04T23:52:20  <ana> is the kiln free?
thelounge     [2025-03-04T23:52:20.161Z] <@ana> is the kiln free?
dircproxy     @1741132340 <ana!a@example.org> is the kiln free?
mirc          (23:52) <ana> is the kiln free?    (also with square brackets, or no time)
nick-first    <ana!a@example.org> [23:52] is the kiln free?    (also from dircproxy)
irc-dated     04-03-2025 23:52:20 < ana> is the kiln free?
ubuntu        [23:52] <ana> is the kiln free?
other-irc     pottery 2018-05-29 [21:20:37] <ana> is the kiln free?
"""

import re

from unbraid.formats.lines.format import CLOCK, DATE, ZONE, Body, LineFormat, body
from unbraid.formats.lines.irc_bodies import ACTIONS_AND_NOTICES, EVENTS, NICK, SPEECH, UBUNTU
from unbraid.formats.lines.local_stamps import LOCAL_DATE

_TEXT = r"(?P<text>.*)"
_MASKED = r"(?P<speaker>[^\s!]{1,99})!\S{1,200}"
_NAME = r"(?:[^\W\d]|\ufffd){2,12}\.?"
_WEEKDAY = rf"(?:{_NAME},? )?"
_MONTH, _DAY = rf"(?P<month>{_NAME}|\d\d?[月월])", r"(?P<day>\d\d?)"
_YEAR = r"(?:,? (?P<year>\d{4}))?"
#: What may stand between a date and its time, and after the time.
_THEN_CLOCK = rf"(?:\] \[|[ T_-]|, | - | \[){CLOCK}(?:,\d{{3}})?(?: (?=[+-]\d{{4}}))?{ZONE}"
_CLOSE = r"(?: (?:UTC|[A-Z]{1,3}T)(?=\]| <))?\]?"

_BANNER = re.compile(
    r"(?:--- (?:Log opened|Log closed|Day changed)|\*{4} (?:BEGIN|ENDING) LOGGING AT"
    r"|\*{4} +(?:Beginning|End) of log|Session (?:Start|Time|Close|Ident)(?: \(\S+\))?:"
    r"|(?:Start|End) of \S+ buffer:|\*\*\* Logfile started|\*\*\* (?=on \S+ \S+ +\d)"
    # In another language, or in Eggdrop's log, the date shows that the line is a banner.
    r"|(?:(?:\[00:00(?::00)?\] )?---|\*{4})(?= .{0,80}\d \d{4}$))"
    # The month may be before or after the day.
    rf"(?:.{{0,60}}? (?=(?:{_NAME} +|\d\d?[月월] +)?{_DAY} )(?:\d\d? )?{_MONTH} +(?:\d\d? )?"
    rf"(?:{CLOCK} )?(?P<year>\d{{4}}))?"
)
#: A line with no stamp is not chat if it is a banner, a tag of HTML or XML, or a line of a patch.
_NO_STAMP = (
    r"(?=<[ @]?[^\s<>/!?]{1,99}(?:!\S{1,200})?>\s(?!.*</\w+>$)|<-|(?!<))"
    r"(?!--- |\*\*\* (?:Logfile|on) )"
)
#: The nick has a column of its own. A program's log has its level there.
_COLUMNS = body(
    "message",
    r"(?!(?i:TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|FATAL|CRITICAL)\b)"
    rf"{NICK}(?:\t| ++[|│](?: |$)|> ){_TEXT}",
)
_BODIES = (*SPEECH, *EVENTS, *ACTIONS_AND_NOTICES)


def _format(stamp: str, bodies: tuple[Body, ...] = (*_BODIES, _COLUMNS)) -> LineFormat:
    return LineFormat(re.compile(stamp), bodies, _BANNER)


# ZNC, Eggdrop, irclogs.ubuntu.com and the corpus are too alike to tell apart.
_BRACKETED = _format(
    rf"(?:(?:\S++\s++)?{DATE}\s+)?(?:\[{CLOCK}\]\s*|(?====))",
    (*SPEECH, *UBUNTU, *EVENTS, *ACTIONS_AND_NOTICES, _COLUMNS),
)
_MONTH_FIRST = _format(rf"\[?{_WEEKDAY}{_MONTH} +{_DAY}{_YEAR}{_THEN_CLOCK}{_CLOSE}\s*")

IRC_FORMATS = {
    "znc": _BRACKETED,
    "irssi": _format(rf"{CLOCK}(?:\s+|(?=[<*-]))"),
    "weechat": _format(
        rf"{DATE} {CLOCK}{ZONE}\t",
        (
            # WeeChat translates its events, so only the middle column is reliable.
            body("action", rf" ?\*\t(?P<speaker>\S{{1,200}})\s*{_TEXT}"),
            body("message", rf"{NICK}\t{_TEXT}"),
            body("system", rf"\t(?P<speaker>){_TEXT}"),
            *SPEECH,
            *EVENTS,
            body("message", rf"(?P<speaker>[^\t]{{1,200}})(?:\t|$){_TEXT}"),
        ),
    )._replace(continuation=re.compile(rf"(?<!\t){_TEXT}")),
    "hexchat": _MONTH_FIRST,
    "limnoria": _format(rf"{DATE}{_THEN_CLOCK}{_CLOSE}:?\s*"),
    "thelounge": _format(rf"\[{DATE}{_THEN_CLOCK}{_CLOSE}\s*")._replace(
        continuation=re.compile(rf"(?<=\] )\| ?{_TEXT}")
    ),
    "dircproxy": _format(
        r"(?:[@\[]?(?P<epoch>\d{9,10}(?:\.\d{1,9})?)\]?\s+"
        rf"|\[?{_WEEKDAY}{_DAY}\.?[ -]{_MONTH}(?:[ -](?P<year>\d{{4}}))?{_THEN_CLOCK}{_CLOSE}\s*)"
    ),
    "nick-first": _format(
        rf"(?=[<\[-]\S{{1,300}} \[{CLOCK}\] )",
        (
            body("message", rf"<{_MASKED}> \S+ {_TEXT}"),
            body("action", rf"\[{_MASKED}\] \S+ ACTION {_TEXT}"),
            *EVENTS,
        ),
    ),
    # mIRC starts a line with a colour code, whose digits stay when a log is pasted somewhere.
    "mirc": _format(rf"(?:\d{{1,3}} ?(?=[\[(]))?[\[(<]{CLOCK}[\])>]\s*|{_NO_STAMP}", _BODIES),
    "irc-dated": _format(rf"[\[(]?{LOCAL_DATE}{_THEN_CLOCK}{_CLOSE}\)?\s*"),
    "konversation": _MONTH_FIRST,
} | dict.fromkeys(("eggdrop", "ubuntu", "raw", "ascii", "other-irc"), _BRACKETED)
