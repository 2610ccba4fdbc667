"""What DiscordChatExporter writes alike in its CSV and in its plain text."""

import re
from collections.abc import Iterable
from urllib.parse import unquote

#: The texts that the exporter writes for Discord's system messages.
NOTICE = re.compile(
    r"(?:Joined the server|Pinned a message|Started a thread|Left the group"
    r"|(?:Added|Removed) a recipient|Added .{1,80} to the group|Removed .{1,80} from the group"
    r"|Started a call(?: that lasted [\d\s.,']{1,15} minutes)?|Changed the channel (?:name|icon))\."
    r"|Changed the channel name: .{1,100}"
)


def file_names(urls: Iterable[str]) -> str:
    """Return the names of attachments, which stand in for an empty text."""
    paths = (url.partition("?")[0].replace("\\", "/") for url in urls)
    return " ".join(unquote(path.rpartition("/")[2]) for path in paths).strip()
