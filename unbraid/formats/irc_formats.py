"""The logs of IRC clients and bots.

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

from unbraid.formats.line_format import CLOCK, DATE, ZONE, Body, LineFormat, body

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
    body("message", rf"<(?P<speaker>[^>]{{1,200}})>\s*{_TEXT}"),
    body("message", rf"-(?P<speaker>[^\s:!]{{1,200}})(?:[:(/]\S+)?-\s+{_TEXT}"),  # a notice
)
_ACTED = body("action", rf"\*\s+{_NICK}(?:\s+|$){_TEXT}")


def _events(mark: str) -> tuple[Body, ...]:
    about_someone = body("system", rf"{mark}\s+{_NICK}\s+{_EVENT}")
    return about_someone, body("system", rf"{mark}\s+{_NOBODY}{_TEXT}")


# ZNC, irclogs.ubuntu.com and the corpus are too alike to tell apart, so they share one format.
_BRACKETED = LineFormat(
    re.compile(rf"(?:(?:\S+\s+)?{DATE}\s+)?(?:\[{CLOCK}\]\s*|(?====))"),
    (
        *_SAID,
        _ACTED,
        body("message", rf"\((?P<speaker>[^\s/]{{1,200}})/#\S+\)\s+{_TEXT}"),
        body("system", rf"===\s+{_NOBODY}(?P<text>(?:mode/|\.\.\[topic|Topic |Netsplit).*)"),
        body("system", rf"===\s+(?P<speaker>\S{{1,99}}(?:\] \S{{1,99}})?)\s+{_EVENT}"),
        body("action", rf"===\s+{_NICK}(?:\s+|$){_TEXT}"),  # Ubuntu's actions until 2007
        body("system", rf"\*\*\* Joins: {_NICK}\s*{_TEXT}", "has joined"),
        body("system", rf"\*\*\* Parts: {_NICK}\s*{_TEXT}", "has left"),
        body("system", rf"\*\*\* Quits: {_NICK}\s*{_TEXT}", "has quit"),
        *_events(r"\*\*\*"),
    ),
)

IRC_FORMATS = {
    "znc": _BRACKETED,
    "irssi": LineFormat(
        re.compile(rf"{CLOCK}\s+"),
        (*_events("-!-"), *_SAID, _ACTED),
        banner=re.compile(rf"--- (?:Log opened|Log closed|Day changed) (?:{_CTIME})?"),
    ),
    "weechat": LineFormat(
        re.compile(rf"{DATE} {CLOCK}{ZONE}\t"),
        (
            # WeeChat translates its events, so only the middle column is reliable.
            body("system", rf"(?:-->|<--)\t{_NICK}\s*{_TEXT}"),
            *_events("(?:--|=!=)"),
            body("system", rf"\t{_NOBODY}{_TEXT}"),
            body("action", rf" ?\*\t{_NICK}\s*{_TEXT}"),
            body("message", rf"(?P<speaker>[^\t]{{1,200}})(?:\t|$){_TEXT}"),
        ),
        banner=re.compile(r"\*{4} +(?:Beginning|End) of log"),
        continuation=re.compile(rf"(?<!\t){_TEXT}"),
    ),
    "hexchat": LineFormat(
        re.compile(rf"{_MONTH} {CLOCK}\s+"),
        (
            *_SAID,
            body("system", rf"\*\s+{_NICK}\s+{_EVENT}"),
            body(
                "system", rf"\*\s+{_NOBODY}(?P<text>(?:Now talking on|Topic for|You are|Discon).*)"
            ),
            _ACTED,
        ),
        banner=re.compile(rf"\*{{4}} (?:BEGIN|ENDING) LOGGING AT (?:{_CTIME})?"),
    ),
    "limnoria": LineFormat(
        re.compile(rf"{DATE}[T ]{CLOCK}{ZONE} +"), (*_SAID, _ACTED, *_events(r"\*\*\*"))
    ),
    "thelounge": LineFormat(
        re.compile(rf"\[{DATE}[T ]{CLOCK}{ZONE}\]\s*"),
        (
            *_SAID,
            _ACTED,
            body("system", rf"\*\*\* {_NICK} {_MASK}(?P<text>(?:joined|left|quit)\b.*)", "has"),
            body("system", rf"\*\*\* {_NICK} changed nick to {_TEXT}", "is now known as"),
            *_events(r"\*\*\*"),
        ),
        continuation=re.compile(rf"(?<=\] )\| ?{_TEXT}"),
    ),
} | dict.fromkeys(("ubuntu", "raw", "ascii", "other-irc"), _BRACKETED)
