"""The chat that WhatsApp exports.

24/03/2025, 23:52 - Ana L: is the kiln free?
[3/24/25, 11:52:20 PM] Ana L: is the kiln free?
"""

import re
from collections.abc import Reversible

from msgspec.structs import replace

from unbraid.core.message import Message
from unbraid.formats.lines.format import ANY_LINE, NOBODY, TEXT, LineFormat, body
from unbraid.formats.lines.local_stamps import LOCAL_STAMP, MARKS

# A colon inside quotation marks belongs to a notice: Ana created group "Kiln: the rota".
_CONTACT = (
    r"(?P<speaker>(?!<[^>]{1,80}> |#[a-z_]\w{1,40} \w{1,40}:|\*+ "
    r"|[^:]{1,80} changed the (?:subject|group) )"
    r'(?:[^:"“„«]|:(?! |$)|"[^":]{0,60}"|[“„«][^:”“»]{0,60}[”“»]'
    r'|(?<=\w)"|"(?![^"]{0,200}")){1,80}+)'  # a quotation mark that opens nothing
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


def _finish(message: Message, _: Reversible[Message]) -> Message:
    text = message.text
    if edited := _EDITED.search(text, max(1, len(text) - 80)):
        text = text[: edited.start()] if text[: edited.start()].strip("\u200e") else text
    speaker = " ".join(_MARKS.sub("", message.speaker).split()).removeprefix("~ ")
    return replace(message, speaker=speaker, text=_MARKS.sub("", text).strip())


WHATSAPP = LineFormat(
    re.compile(
        rf"[{MARKS}]{{0,3}}(?P<open>\[)?[{MARKS}]?{LOCAL_STAMP}"
        r"(?(open)\]:? |(?:(?<=\s)[-\u2013]|:) )"
    ),
    (
        # In any language, the line of a file also starts with U+200E, and a notice's does not.
        body("message", rf"{_CONTACT}{TEXT}", line_start="\u200e["),
        body("system", rf"(?<=\] )\u200e(?=[^\W\d]){_CONTACT}{TEXT}"),
        body("message", rf"{_CONTACT}(?={_STAND_IN}){TEXT}"),
        body("system", rf"{_CONTACT}(?=\u200e?(?:{_DELETED})){TEXT}"),
        body("message", rf"{_CONTACT}(?!\u200e){TEXT}"),
        body("system", rf"{_CONTACT}{TEXT}"),
        body("system", rf"{NOBODY}(?!<[^>]{{1,200}}> ){TEXT}"),
    ),
    continuation=ANY_LINE,
    is_app=True,
    finish=_finish,
)
