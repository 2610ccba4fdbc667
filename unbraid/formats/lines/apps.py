"""The chats that apps save as text.

whatsapp      24/03/2025, 23:52 - Ana L: is the kiln free?
              [3/24/25, 11:52:20 PM] Ana L: is the kiln free?
zoom          23:52:20 From Ana L to Everyone : is the kiln free?
              00:01:02⇥Ana L:⇥is the kiln free?
discord-text  [3/24/2025 11:52 PM] ana
              is the kiln free?
name-colon    [23:52:20] ana: is the kiln free?
"""

import re
from collections.abc import Reversible

from msgspec.structs import replace

from unbraid.core.message import Message
from unbraid.formats.lines.format import CLOCK, DATE, LineFormat, body
from unbraid.formats.lines.irc_bodies import EVENTS
from unbraid.formats.lines.local_stamps import LOCAL_CLOCK, LOCAL_DATE, LOCAL_STAMP, MARKS

_TEXT, _NOBODY = r"(?P<text>.*)", r"(?P<speaker>)"
_ANY_LINE = re.compile(rf"^{_TEXT}")

# A colon inside quotation marks belongs to a notice: Ana created group "Kiln: the rota".
_CONTACT = (
    r"(?P<speaker>(?!<[^>]{1,80}> |#[a-z_]\w{1,40} \w{1,40}:|\*+ "
    r"|[^:]{1,80} changed the (?:subject|group) )"
    r'(?:[^:"“„«]|:(?! |$)|"[^":]{0,60}"|[“„«][^:”“»]{0,60}[”“»]){1,80}+)'
    r":(?: |$)"
)
#: An iPhone puts U+200E before whatever it wrote itself, be it a notice or a stand-in for a file.
_STAND_IN = (
    r"\u200e(?:<|\w{1,20} ?: ?(?:https?:|$)|.{0,40} (?:omitted|weggelassen|omitid[ao]|ocultad[ao]"
    r"|absente?|omise?|omess[ao]|weggelaten|отсутствует)$)"
)
_DELETED = (
    r"(?:This message was deleted(?: by admin .{1,80})?|You deleted this message"
    r"|Missed (?:group )?(?:voice|video) call"
    r"|Diese Nachricht wurde gelöscht|Se eliminó este mensaje|Eliminaste este mensaje"
    r"|Ce message a été supprimé|Mensagem apagada|Questo messaggio è stato eliminato)\.?$"
    r"|Messages and calls are end-to-end encrypted\."
)
_EDITED = re.compile(
    r"\u200e<[^<>:\n]{1,60}>$"
    r"|<[^<>:\n]{0,30}(?:edited|bearbeitet|edit[óa]|modifi|bewerkt|diedit|изменено)[^<>:\n]{0,30}>$"
)
_MARKS = re.compile(f"[{MARKS}]")


def _finish_whatsapp(message: Message, _: Reversible[Message]) -> Message:
    text = message.text
    if edited := _EDITED.search(text, max(1, len(text) - 80)):
        text = text[: edited.start()] if text[: edited.start()].strip("\u200e") else text
    speaker = " ".join(_MARKS.sub("", message.speaker).split()).removeprefix("~ ")
    return replace(message, speaker=speaker, text=_MARKS.sub("", text).strip())


_WHATSAPP = LineFormat(
    re.compile(
        rf"[{MARKS}]{{0,3}}(?P<open>\[)?[{MARKS}]?{LOCAL_STAMP}"
        r"(?(open)\]:? |(?:(?<=\s)[-\u2013]|:) )"
    ),
    (
        # In any language, the line of a file also starts with U+200E, and a notice's does not.
        body("message", rf"{_CONTACT}{_TEXT}")._replace(line_start="\u200e["),
        body("system", rf"(?<=\] )\u200e(?=[^\W\d]){_CONTACT}{_TEXT}"),
        body("message", rf"{_CONTACT}(?={_STAND_IN}){_TEXT}"),
        body("system", rf"{_CONTACT}(?=\u200e?(?:{_DELETED})){_TEXT}"),
        body("message", rf"{_CONTACT}(?!\u200e){_TEXT}"),
        body("system", rf"{_CONTACT}{_TEXT}"),
        body("system", rf"{_NOBODY}(?!<[^>]{{1,200}}> ){_TEXT}"),
    ),
    continuation=_ANY_LINE,
    is_app=True,
    finish=_finish_whatsapp,
)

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
    r"(?:Reacted to .{1,200} with |Removed an? .{1,20} (?:reaction )?from "
    r'|(?:A réagi à|Reaccionó a|Se ha reaccionado a|Reagiu a|Ha reagito a|Hat auf) ["“„«])'
    r".{1,200}"
)
_REPLY = re.compile(
    r"(?:Replying to|Antwort auf|Antworten auf|Répondre à|En réponse à|Respondiendo a|Respondendo a"
    r') ["“„«](?P<quote>(?s:.{0,300}?))(?:\.\.\.|…)?["”“»]:?(?:\s+|$)'
)


def _finish_zoom(message: Message, latest: Reversible[Message]) -> Message:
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


_ZOOM = LineFormat(
    re.compile(rf"(?:{LOCAL_DATE} )?{CLOCK}\s{{1,9}}"),
    (
        *(
            body(
                "message",
                rf"(?:{sender}) +(?P<speaker>\S.{{0,150}}?)"
                rf"(?: {{1,3}}(?:{to}) (?:(?! (?:{to}) ).){{1,150}}?|\s)[:\uff1a](?:\s|$){_TEXT}",
            )
            for sender, to in _FROM_TO.items()
        ),
        body("message", rf"(?P<speaker>\S.{{0,150}}?) [对對] .{{1,150}}?[:\uff1a](?:\s|$){_TEXT}"),
        body("message", rf"(?<=\t)(?P<speaker>[^\t]{{1,200}}):(?:\t|$){_TEXT}"),
    ),
    continuation=re.compile(rf"^\t?{_TEXT}"),
    is_app=True,
    finish=_finish_zoom,
)

_SECTION = re.compile(
    r"^\{(Attachments|Embed|Components|Stickers|Reactions|Forwarded Message)\}$", re.MULTILINE
)
_DISCORD_NOTICE = re.compile(
    r"(?:Joined the server|Pinned a message|Started a thread|Left the group|(?:Added|Removed) "
    r"(?:a recipient|.{1,80} (?:to|from) the group)|Started a call(?: that lasted \S+ minutes)?"
    r"|Changed the channel (?:icon|name))\.|Changed the channel name: .*"
)


def _finish_discord(message: Message, _: Reversible[Message]) -> Message:
    """Drop the sections below the text. If there is no text, the first of them stands in for it."""
    text, *sections = (part.strip() for part in _SECTION.split(message.text))
    if _DISCORD_NOTICE.fullmatch(text):
        return replace(message, kind="system", text=text)
    for name, content in zip(sections[::2], sections[1::2], strict=True):
        if name in ("Attachments", "Stickers"):
            files = (each.partition("?")[0].replace("\\", "/") for each in content.split("\n"))
            text = text or " ".join(each.rpartition("/")[2] for each in files)
        elif name != "Reactions":
            text = text or content.partition("Originally sent: ")[0].strip()
    return replace(message, text=text)


_DISCORD = LineFormat(
    re.compile(rf"\[{LOCAL_STAMP}\] "),
    (
        body(
            "message",
            r"(?P<speaker>(?:(?!: ).){1,80}?)(?:#\d{4})?(?: \(pinned\))?$(?P<text>)",
        ),
    ),
    banner=re.compile(r"={62}$|Exported [\d\s.,']{1,15} message\(s\)$"),
    continuation=_ANY_LINE,
    is_app=True,
    title=re.compile(r"Channel: (?:.* / )?(?P<channel>.+)"),
    finish=_finish_discord,
)

# Twitch loggers such as Chatterino, Pidgin, Skype and many games write this.
_NAME = r"(?P<speaker>(?![<*=-])[^\s:]{1,80}(?::[^\s:]{1,80})?(?: [^\s:]{1,40}){0,4}?)"
_NAME_COLON = LineFormat(
    re.compile(rf"[\[(](?:{LOCAL_DATE}|(?=\d)){LOCAL_CLOCK}[\])]\s{{0,9}}"),
    (
        *EVENTS,
        body(
            "system",
            rf"{_NAME} (?P<text>(?:\[\S{{1,200}}\] )?(?:(?:entered|left) the room|is now known as "
            r"|has (?:signed o|gone away|been timed out|been permanently banned|set the topic"
            r"|changed the topic|joined|left|quit)|is (?:live!|now offline|no longer )"
            r"|subscribed (?:at|with) ).*)",
        ),
        body("system", rf"{_NOBODY}(?P<text>(?:The topic (?:for \S+ )?is|mode \(|\*\*\* ).*)"),
        body("action", rf"(?:\*\*\*|\* )(?P<speaker>\S{{1,200}}) {_TEXT}"),
        body("message", rf"(?:#\S{{1,80}} )?{_NAME} ?:(?:\s+|$){_TEXT}"),
    ),
    banner=re.compile(
        rf"# (?:Start|Stop) logging at (?:{DATE})?|Conversation with \S{{1,200}} at .{{1,80}} on "
    ),
    is_app=True,
)

APP_FORMATS = {
    "whatsapp": _WHATSAPP,
    "zoom": _ZOOM,
    "discord-text": _DISCORD,
    "name-colon": _NAME_COLON,
}
