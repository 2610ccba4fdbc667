"""What is particular to DiscordChatExporter's CSV, which has no column for a message's kind."""

import re
from urllib.parse import unquote

#: The texts that the exporter writes for Discord's system messages.
_EVENT = re.compile(
    r"(?:Joined the server|Pinned a message|Started a thread|Left the group"
    r"|(?:Added|Removed) a recipient|Added .{1,40} to the group|Removed .{1,40} from the group"
    r"|Started a call(?: that lasted [\d,]+ minutes)?|Changed the channel (?:name|icon))\."
    r"|Changed the channel name: .{1,100}"
)


def is_discord_table(headings: list[str]) -> bool:
    """Older versions have neither AuthorID nor Reactions."""
    return {"author", "date", "content", "attachments"} <= set(headings)


def discord_cells(text: str, attachments: str) -> dict[str, str]:
    """Return a row's kind or text. The names of its attachments stand in for an empty text."""
    if text:
        return {"kind": "system"} if _EVENT.fullmatch(text) else {}
    paths = (url.partition("?")[0].replace("\\", "/") for url in attachments.split(","))
    return {"text": " ".join(unquote(path.rpartition("/")[2]) for path in paths).strip()}
