"""What is particular to DiscordChatExporter's CSV, which has no column for a message's kind."""

import re

from unbraid.formats.discord_text import NOTICE, file_names
from unbraid.formats.months import month_number

#: Older versions write 04-Mar-25 11:52 PM, with the month's name in the computer's language.
_DATE = re.compile(r"(\d\d)-([^\W\d]{2,12})\.?-(\d\d) (\d\d:\d\d)\s?(?:([AaPp])\.?\s?[Mm]\.?)?")


def is_discord_table(headings: list[str]) -> bool:
    """Older versions have neither AuthorID nor Reactions."""
    return {"author", "date", "content", "attachments"} <= set(headings)


def discord_cells(cells: dict[str, str], attachments: str) -> dict[str, str]:
    """Return the cells that need mending. The names of attachments stand in for an empty text."""
    mended = {}
    if (date := _DATE.fullmatch(cells.get("date", ""))) and (month := month_number(date[2])):
        half = f" {date[5]}M" if date[5] else ""
        mended["date"] = f"20{date[3]}-{month:02}-{date[1]} {date[4]}{half}"
    if NOTICE.fullmatch(cells["text"]):
        mended["kind"] = "system"
    elif not cells["text"]:
        mended["text"] = file_names(attachments.split(","))
    return mended
