"""Reads a line's id, time, parent and account from IRCv3's tags, or from Twitch's.

https://dev.twitch.tv/docs/chat/irc/
"""

from collections import Counter
from datetime import UTC, datetime

from unbraid.connectors.irc.connection import Line
from unbraid.core.message import MAX_NAME

_MAX_COUNTED_TIMES = 1000


def id_of(line: Line) -> str | None:
    return _first_valid(line, "msgid", "id")


def parent_of(line: Line) -> str | None:
    return _first_valid(line, "+draft/reply", "+reply", "reply-parent-msg-id")


def account_of(line: Line) -> str | None:
    return _first_valid(line, "account", "user-id")


def time_of(line: Line) -> datetime | None:
    try:
        if "tmi-sent-ts" in line.tags:
            time = datetime.fromtimestamp(int(line.tags["tmi-sent-ts"]) / 1000, UTC)
        else:
            time = datetime.fromisoformat(line.tags.get("time", ""))
    except (OSError, OverflowError, ValueError):
        return None
    return time.replace(tzinfo=time.tzinfo or UTC) if time.year >= 1970 else None


class TimeIds:
    """Makes ids for a channel's messages from their server times, where the server gives no ids.

    A bouncer plays its buffer back with the original times, so each message gets the same id again.
    A hash of the text would do that too, but would outlive the erasure of the text.
    """

    def __init__(self) -> None:
        self._counts: Counter[datetime] = Counter()

    def next(self, time: datetime) -> str:
        self._counts[time] += 1
        made = f"{time.timestamp():.6f}-{self._counts[time]}"
        if len(self._counts) > _MAX_COUNTED_TIMES:
            del self._counts[next(iter(self._counts))]
        return made


def _first_valid(line: Line, *names: str) -> str | None:
    """Return the first tag that is a valid id. Any client can send a reply tag, with any value."""
    values = (line.tags.get(name, "") for name in names)
    return next((tag for tag in values if 0 < len(tag) <= MAX_NAME and tag.isprintable()), None)
