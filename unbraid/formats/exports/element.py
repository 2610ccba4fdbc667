"""Reads Element's JSON export of a Matrix room."""

from collections.abc import Iterator
from typing import Any

from unbraid.core.message import Message
from unbraid.formats.matrix_message import is_message, replaced_id, to_message
from unbraid.formats.reading import Reading, fingerprint


def read(document: Any, reading: Reading) -> Iterator[Message]:
    events = document["messages"]
    edits = {
        (target, each["sender"]): each["content"].get("m.new_content")
        for each in events
        if (target := replaced_id(each))
    }
    channel = document.get("room_name") or reading.channel
    for event in filter(is_message, events):
        origin = f"matrix-{fingerprint(event.get('room_id'))}"
        yield to_message(event, channel, origin, edits.get((event["event_id"], event["sender"])))
