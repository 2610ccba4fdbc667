"""Reads Slack's messages: a day of an export, a slackdump file, or a saved API response."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from unbraid.core.errors import InputError
from unbraid.core.message import Message
from unbraid.formats.exports.json_file import MALFORMED, JsonFile, Numbered
from unbraid.formats.slack_message import name_of, to_message

_TS = re.compile(r"\d+(\.\d+)?")
#: Records of these subtypes log a change to another message.
_CHANGES = ("message_changed", "message_deleted", "message_replied")


def is_record(record: dict[str, Any]) -> bool:
    if not (ts := _TS.fullmatch(str(record.get("ts")))):
        return False
    if record.keys() & {"subtype", "bot_id", "client_msg_id", "thread_ts"}:
        return True
    is_typical = bool(ts[1]) or record.get("type") == "message"
    return (
        is_typical
        and "text" in record
        and isinstance(record.get("user", record.get("username")), str)
    )


def read(numbered: Numbered, file: JsonFile) -> Iterator[Message]:
    reading, everything = file.reading, list(_with_replies(numbered))
    users = reading.users()
    names: dict[str, str] = {}
    for user in (*users, *(_guest(record) for _, record in everything)):
        with suppress(*MALFORMED):
            names.setdefault(user["id"], name_of(user))
    holders = (*users[:1], *(record for _, record in everything if isinstance(record, dict)))
    teams = (each.get("team_id") or each.get("team") for each in holders)
    if not reading.origin and (team := next(filter(_is_team, teams), None)):
        reading.origin = f"slack-{team}"
    # A slackdump file is named by its channel's id. A direct conversation has no other name.
    name = "channel_id" in file.header and (file.header.get("name") or file.header["channel_id"])
    channel = "#" + str(name or reading.channel).lstrip("#")
    seen: set[str] = set()

    def convert(record: Any) -> Message | None:
        if not _TS.fullmatch(str(ts := record["ts"])):
            raise InputError('"ts" is not a number of seconds')
        subtype = record.get("subtype")
        if subtype in _CHANGES or (record.get("hidden") and subtype != "tombstone") or ts in seen:
            return None
        message = to_message(record, channel, reading.identify(ts), names)
        seen.add(ts)  # slackdump repeats a thread's root, and a reply that was sent to the channel.
        return message

    return file.each(sorted(everything, key=lambda each: _seconds(each[1])), convert)


def _with_replies(numbered: Numbered) -> Numbered:
    """Take out the replies that slackdump keeps inside their root. They get the root's number."""
    for number, record in numbered:
        yield number, record
        replies = record.get("slackdump_thread_replies") if isinstance(record, dict) else None
        for reply in replies if isinstance(replies, list) else ():
            thread = {"thread_ts": record.get("ts")}
            yield number, thread | reply if isinstance(reply, dict) else reply


def _guest(record: Any) -> dict[str, Any]:
    """A guest is not in users.json, but has a profile in each message."""
    if isinstance(record, dict) and record.get("user_profile"):
        return {"id": record.get("user"), "profile": record["user_profile"]}
    return {}


def _seconds(record: Any) -> float:
    ts = record.get("ts") if isinstance(record, dict) else None
    is_number = isinstance(ts, str | int | float) and _TS.fullmatch(str(ts))
    return float(str(ts)) if is_number else float("inf")


def _is_team(team: object) -> bool:
    return isinstance(team, str) and 0 < len(team) < 100 and team.isprintable()
