"""The plain text that DiscordChatExporter writes.

[3/24/2025 11:52 PM] ana
is the kiln free?
"""

import re
from collections.abc import Reversible

from msgspec.structs import replace

from unbraid.core.message import Message
from unbraid.formats.discord_text import NOTICE, file_names
from unbraid.formats.lines.format import ANY_LINE, LineFormat, body
from unbraid.formats.lines.local_stamps import LOCAL_STAMP

_SECTION = re.compile(
    r"^\{(Attachments|Embed|Components|Stickers|Reactions|Forwarded Message)\}$", re.MULTILINE
)


def _finish(message: Message, _: Reversible[Message]) -> Message:
    """Drop the sections below the text. If there is no text, the first of them stands in for it."""
    text, *sections = (part.strip() for part in _SECTION.split(message.text))
    if NOTICE.fullmatch(text):
        return replace(message, kind="system", text=text)
    for name, content in zip(sections[::2], sections[1::2], strict=True):
        if name in ("Attachments", "Stickers"):
            text = text or file_names(content.split("\n"))
        elif name != "Reactions":
            text = text or content.partition("Originally sent: ")[0].strip()
    return replace(message, text=text)


DISCORD = LineFormat(
    re.compile(rf"\[{LOCAL_STAMP}\] "),
    (
        body(
            "message",
            r"(?P<speaker>(?:(?!: ).){1,80}?)(?:#\d{4})?(?: \(pinned\))?$(?P<text>)",
        ),
    ),
    banner=re.compile(r"={62}$|Exported [\d\s.,']{1,15} message\(s\)$"),
    continuation=ANY_LINE,
    is_app=True,
    title=re.compile(r"Channel: (?:.* / )?(?P<channel>.+)"),
    finish=_finish,
)
