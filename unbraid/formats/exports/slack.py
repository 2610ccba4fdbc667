"""Reads one file of a Slack export, which holds one day of one channel."""

from collections.abc import Iterator
from typing import Any

from unbraid.core.message import Message
from unbraid.formats.reading import Reading
from unbraid.formats.slack_message import name_of, to_message


def read(records: Any, reading: Reading) -> Iterator[Message]:
    users = reading.users()
    names = {user["id"]: name_of(user) for user in users}
    for record in records:
        if "user_profile" in record and "user" in record:  # guests are not in users.json
            guest = {"profile": record["user_profile"], "id": record["user"]}
            names.setdefault(record["user"], name_of(guest))
    teams = (each.get("team_id") or each.get("team") for each in (*users[:1], *records))
    if not reading.origin and (team := next(filter(None, teams), None)):
        reading.origin = f"slack-{team}"

    for record in sorted(records, key=lambda record: float(record["ts"])):
        if record.get("subtype") not in ("message_changed", "message_deleted"):  # those log edits
            channel = "#" + reading.channel.lstrip("#")
            yield to_message(record, channel, reading.identify(record["ts"]), names)
