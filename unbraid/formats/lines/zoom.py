"""The chat that Zoom saves.

23:52:20 From Ana L to Everyone : is the kiln free?
00:01:02⇥Ana L:⇥is the kiln free?
"""

import re
from collections.abc import Reversible

from msgspec.structs import replace

from unbraid.core.message import Message
from unbraid.formats.lines.format import CLOCK, TEXT, LineFormat, body
from unbraid.formats.lines.local_stamps import LOCAL_DATE

#: Zoom's words for "From" and "to" in each language.
_FROM_TO = {
    "From": "[Tt]o",
    "Von": "[Aa]n",
    "De": "[àÀaA]|[Pp]ara|pour",
    "Da": "[aA]",
    "Van": "[Aa]an|[Nn]aar",
    "Od": "[Dd]o",
    "Från": "[Tt]ill",
    "Dari": "[Kk]e(?:pada)?",
    "Từ": "[Đđ]ến|tới",
    "От|Від": "[Кк]ому|до|для",
    "開始|送信元|差出人": "終了|宛先|送信先|に",
    "발신자|시작": "수신자|종료",
    "从|從|来自|來自": "到|至|对|對|发给|發給",
}
_REACTION = re.compile(
    r'(?:Reacted to ["“].{0,200}["”] with |Removed an? .{1,20} from ["“]'
    # Some versions leave out the quotation marks, and then the emoji shows that it is a reaction.
    r'|Reacted to .{1,200} with (?="?[^\w\x00-\x7f])|Removed an? [^\w\x00-\x7f]\S{0,20} reaction '
    r'|(?:A réagi à|Reaccionó a|Se ha reaccionado a|Reagiu a|Ha reagito a|Hat auf) ["“„«])'
    r".{1,200}"
)
_REPLY = re.compile(
    r"(?:Replying to|Antwort auf|Antworten auf|Répondre à|En réponse à|Respondiendo a|Respondendo a"
    r') ["“„«](?P<quote>(?s:.{0,300}?))(?:\.\.\.|…)?["”“»]:?(?:\s+|$)'
)


def _finish(message: Message, latest: Reversible[Message]) -> Message:
    """Zoom writes a reaction or a reply as text that quotes the start of the other message."""
    if _REACTION.fullmatch(" ".join(message.text.split())):
        return replace(message, kind="system")
    if not (reply := _REPLY.match(message.text)):
        return message
    quote = reply["quote"].split()
    start = " ".join(quote)
    parents = (
        each.id
        for each in reversed(latest)
        if quote and each.kind != "system" and " ".join(each.text[:400].split()).startswith(start)
    )
    return replace(message, text=message.text[reply.end() :], reply_to=next(parents, None))


ZOOM = LineFormat(
    re.compile(rf"(?:{LOCAL_DATE} )?{CLOCK}\s{{1,9}}"),
    (
        *(
            body(
                "message",
                rf"(?:{sender}) +(?P<speaker>\S.{{0,150}}?)"
                rf"(?: {{1,3}}(?:{to}) (?:(?! (?:{to}) ).){{1,150}}?|\s)[:\uff1a](?:\s|$){TEXT}",
            )
            for sender, to in _FROM_TO.items()
        ),
        body("message", rf"(?P<speaker>\S.{{0,150}}?) [对對] .{{1,150}}?[:\uff1a](?:\s|$){TEXT}"),
        body("message", rf"(?<=\t)(?P<speaker>[^\t]{{1,200}}):(?:\t|$){TEXT}"),
        # In any other language, the older shape shows that the first word means "From".
        body(
            "message",
            rf"(?<=\t )[^\W\d]{{1,20}} +(?P<speaker>\S.{{0,150}}?)"
            rf"(?:  \S[^:]{{1,150}})? :(?: |$){TEXT}",
        ),
    ),
    continuation=re.compile(rf"^\t?{TEXT}"),
    is_app=True,
    finish=_finish,
)
