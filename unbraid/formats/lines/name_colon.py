"""What Twitch loggers such as Chatterino, Pidgin, Skype and many games write.

[23:52:20] ana: is the kiln free?
"""

import re

from unbraid.formats.lines.format import NOBODY, TEXT, LineFormat, body
from unbraid.formats.lines.irc_bodies import EVENTS
from unbraid.formats.lines.local_stamps import LOCAL_CLOCK, LOCAL_DATE

_NAME = (
    r"(?:[~&@%+](?=[^\W\d]))?"  # an IRC rank is no part of the name
    r"(?P<speaker>(?![<*=-])[^\s:]{1,80}(?::[^\s:]{1,80})?(?: [^\s:]{1,40}){0,4}?)"
)
_BANNER = re.compile(
    r"(?:# (?:Start|Stop) logging at|Conversation with \S{1,200} at(?= .{1,80} on )"
    r"|Session (?:Start|Time|Close|Ident):|--- (?:Log opened|Log closed|Day changed)"
    r"|\*{4} (?:BEGIN|ENDING) LOGGING AT)"
    # The date is like 2014-03-04, Tue 04 Mar 2014, or Tue Mar 04 10:00:00 2014.
    r"(?:(?=.{0,40}? (?P<year>\d{4})\b)(?=(?: \d{4}-\d\d-|\D{1,30})(?P<day>\d\d?)\b)"
    r"(?: \d{4}-| [^\W\d]{2,12}[.,]? (?:\d\d? )?)(?P<month>\d\d(?=-)|[^\W\d]{3,12}))?"
)
#: Skype writes this after the time of a message that was changed.
_EDITED = r"(?:\| (?:Edited|Removed) [^\]]{1,40})?"
NAME_COLON = LineFormat(
    re.compile(rf"[\[(](?:{LOCAL_DATE}|(?=\d)){LOCAL_CLOCK}{_EDITED}[\])]\s{{0,9}}"),
    (
        *EVENTS,
        body(
            "system",
            rf"{_NAME} (?P<text>(?:\[\S{{1,200}}\] )?(?:(?:entered|left) the room|is now known as "
            r"|has (?:signed o|gone away|been timed out|been permanently banned|set the topic"
            r"|changed the topic|joined|left|quit)|is (?:live!|now offline|no longer )"
            r"|changed the (?:subject|topic) to|was kicked by |subscribed (?:at|with) ).*)",
        ),
        body("system", rf"{NOBODY}(?P<text>(?:The topic (?:for \S+ )?is|mode \(|\*\*\* ).*)"),
        body("action", rf"(?:\*\*\*|\* )(?P<speaker>\S{{1,200}}) {TEXT}"),
        body("message", rf"(?:#\S{{1,80}} )?{_NAME} ?:(?:\s+|$){TEXT}"),
    ),
    banner=_BANNER,
    is_app=True,
)
