"""Patterns for the logs that have one message on each line. A line is a timestamp and a body.

irssi      23:52 <@ana> is the kiln free?
weechat    2025-03-04 23:52:20⇥@ana⇥is the kiln free?
znc        [23:52:20] <ana> is the kiln free?
hexchat    Mar 04 23:52:20 <ana>⇥is the kiln free?
limnoria   2025-03-04T23:52:20  <ana> is the kiln free?
thelounge  [2025-03-04T23:52:20.161Z] <@ana> is the kiln free?
ubuntu     [23:52] <ana> is the kiln free?
other-irc  pottery 2018-05-29 [21:20:37] <ana> is the kiln free?
"""

import re
from typing import NamedTuple

from unbraid.core.errors import InputError
from unbraid.core.message import Kind


class Body(NamedTuple):
    kind: Kind
    #: The pattern has the groups `speaker` and `text`.
    pattern: re.Pattern[str]
    #: These words go before the text, so that an event has the wording that the model knows.
    wording: str = ""


class LineFormat(NamedTuple):
    #: The groups hold the parts of a time. None of them match if a line has no time.
    stamp: re.Pattern[str]
    #: The first body that matches is used.
    bodies: tuple[Body, ...]
    #: Matches a line that is not a message. A date in it applies to the lines that follow.
    banner: re.Pattern[str] | None = None
    #: Matches, after any timestamp, a line that continues the previous message.
    continuation: re.Pattern[str] | None = None


def _body(kind: Kind, pattern: str, wording: str = "") -> Body:
    return Body(kind, re.compile(pattern), wording)


_DATE = r"(?P<year>\d{4})[-/.](?P<month>\d\d)[-/.](?P<day>\d\d)"
_CLOCK = (
    r"(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:\.\d{1,9})?))?"
    r"(?:\s?(?P<half>[AaPp])[Mm]\b)?"
)
_ZONE = r"(?P<zone>Z|[+-](?:[01]\d|2[0-3]):?[0-5]\d)?"
_MONTH = r"(?P<month>(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)) +(?P<day>\d\d?)"
_CTIME = rf"\w+ {_MONTH} (?:[\d:]+ )?(?P<year>\d{{4}})"

_NICK, _TEXT, _NOBODY = r"(?P<speaker>\S{1,200})", r"(?P<text>.*)", r"(?P<speaker>)"
_MASK = r"(?:\[\S*\]\s+|\(\S*\)\s+|<\S*>\s+)"
_EVENT = (
    rf"(?P<text>{_MASK}?(?i:has (?:joined|left|quit)\b|is now known as |was kicked |has kicked "
    r"|(?:entered|left) the room|(?:has )?changed the topic|mode \(|sets (?:mode|ban) "
    r"|(?:gives|removes) (?:channel|voice) ).*)"
)
_SAID = (
    _body("message", rf"<(?P<speaker>[^>]{{1,200}})>\s*{_TEXT}"),
    _body("message", rf"-(?P<speaker>[^\s:!]{{1,200}})(?:[:(/]\S+)?-\s+{_TEXT}"),  # a notice
)
_ACTED = _body("action", rf"\*\s+{_NICK}(?:\s+|$){_TEXT}")


def _events(mark: str) -> tuple[Body, ...]:
    about_someone = _body("system", rf"{mark}\s+{_NICK}\s+{_EVENT}")
    return about_someone, _body("system", rf"{mark}\s+{_NOBODY}{_TEXT}")


# ZNC, irclogs.ubuntu.com and the corpus are too alike to tell apart, so they share one format.
_BRACKETED = LineFormat(
    re.compile(rf"(?:(?:\S+\s+)?{_DATE}\s+)?(?:\[{_CLOCK}\]\s*|(?====))"),
    (
        *_SAID,
        _ACTED,
        _body("message", rf"\((?P<speaker>[^\s/]{{1,200}})/#\S+\)\s+{_TEXT}"),
        _body("system", rf"===\s+{_NOBODY}(?P<text>(?:mode/|\.\.\[topic|Topic |Netsplit).*)"),
        _body("system", rf"===\s+(?P<speaker>\S{{1,99}}(?:\] \S{{1,99}})?)\s+{_EVENT}"),
        _body("action", rf"===\s+{_NICK}(?:\s+|$){_TEXT}"),  # Ubuntu's actions until 2007
        _body("system", rf"\*\*\* Joins: {_NICK}\s*{_TEXT}", "has joined"),
        _body("system", rf"\*\*\* Parts: {_NICK}\s*{_TEXT}", "has left"),
        _body("system", rf"\*\*\* Quits: {_NICK}\s*{_TEXT}", "has quit"),
        *_events(r"\*\*\*"),
    ),
)

LINE_FORMATS = {
    "znc": _BRACKETED,
    "irssi": LineFormat(
        re.compile(rf"{_CLOCK}\s+"),
        (*_events("-!-"), *_SAID, _ACTED),
        banner=re.compile(rf"--- (?:Log opened|Log closed|Day changed) (?:{_CTIME})?"),
    ),
    "weechat": LineFormat(
        re.compile(rf"{_DATE} {_CLOCK}{_ZONE}\t"),
        (
            # WeeChat translates its events, so only the middle column is reliable.
            _body("system", rf"(?:-->|<--)\t{_NICK}\s*{_TEXT}"),
            *_events("(?:--|=!=)"),
            _body("system", rf"\t{_NOBODY}{_TEXT}"),
            _body("action", rf" ?\*\t{_NICK}\s*{_TEXT}"),
            _body("message", rf"(?P<speaker>[^\t]{{1,200}})(?:\t|$){_TEXT}"),
        ),
        banner=re.compile(r"\*{4} +(?:Beginning|End) of log"),
        continuation=re.compile(rf"(?<!\t){_TEXT}"),
    ),
    "hexchat": LineFormat(
        re.compile(rf"{_MONTH} {_CLOCK}\s+"),
        (
            *_SAID,
            _body("system", rf"\*\s+{_NICK}\s+{_EVENT}"),
            _body(
                "system", rf"\*\s+{_NOBODY}(?P<text>(?:Now talking on|Topic for|You are|Discon).*)"
            ),
            _ACTED,
        ),
        banner=re.compile(rf"\*{{4}} (?:BEGIN|ENDING) LOGGING AT (?:{_CTIME})?"),
    ),
    "limnoria": LineFormat(
        re.compile(rf"{_DATE}[T ]{_CLOCK}{_ZONE} +"), (*_SAID, _ACTED, *_events(r"\*\*\*"))
    ),
    "thelounge": LineFormat(
        re.compile(rf"\[{_DATE}[T ]{_CLOCK}{_ZONE}\]\s*"),
        (
            *_SAID,
            _ACTED,
            _body("system", rf"\*\*\* {_NICK} {_MASK}(?P<text>(?:joined|left|quit)\b.*)", "has"),
            _body("system", rf"\*\*\* {_NICK} changed nick to {_TEXT}", "is now known as"),
            *_events(r"\*\*\*"),
        ),
        continuation=re.compile(rf"(?<=\] )\| ?{_TEXT}"),
    ),
} | dict.fromkeys(("ubuntu", "raw", "ascii", "other-irc"), _BRACKETED)


def from_pattern(pattern: str) -> LineFormat:
    try:
        python_syntax = pattern.replace("(?<speaker>", "(?P<speaker>").replace("(?<t", "(?P<t")
        body = _body("message", python_syntax)
    except (re.error, RecursionError, OverflowError) as error:
        raise InputError(f"--pattern: {error}") from None
    if not {"speaker", "text"} <= set(body.pattern.groupindex):
        raise InputError("--pattern needs the groups (?P<speaker>…) and (?P<text>…)")
    return LineFormat(re.compile(""), (body,))
