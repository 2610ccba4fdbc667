"""Reads Matrix events: an export, a list, a `/messages` or `/sync` response, or one a line."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from unbraid.core.errors import InputError
from unbraid.core.message import MAX_NAME, Message
from unbraid.formats.exports.json_file import MALFORMED, JsonFile, Numbered, oldest_first
from unbraid.formats.matrix_message import (
    is_message,
    is_redacted,
    is_undecrypted,
    replaced_id,
    to_message,
)
from unbraid.formats.reading import fingerprint

#: matrix-commander, Element's source view and bots keep the event itself under one of these keys.
_WRAPPERS = ("source", "decrypted", "event")


def is_record(record: dict[str, Any]) -> bool:
    return {"event_id", "origin_server_ts"} <= set(_event(record))


def synced_events(document: dict[str, Any]) -> list[Any] | None:
    """Return the events of a `/sync` response, where only its place tells an event's room."""
    with suppress(*MALFORMED):
        rooms = document["rooms"].get("join", {}) | document["rooms"].get("leave", {})
        return [
            event | {"room_id": room} if isinstance(event, dict) else event
            for room, parts in rooms.items()
            for part in ("state", "timeline")
            for event in parts.get(part, {}).get("events", ())
        ]
    return None


def read(records: Numbered, file: JsonFile) -> Iterable[Message]:
    rooms, events = _Rooms(), []
    state = file.header.get("state")
    for event in state if isinstance(state, list) else ():
        rooms.note(event)
    for number, record in records:
        rooms.note(event := _event(record))
        if _is_unreadable(event):
            file.skip(number, "it is encrypted; export the room from a client that has its keys")
        else:
            events.append((number, event))
    is_element = "room_name" in file.header

    def convert(event: Any) -> Message | None:
        if event["type"] in ("m.room.redaction", "m.reaction") or not is_message(event):
            return None
        if 10**9 <= event["origin_server_ts"] < 10**10:
            raise InputError('"origin_server_ts" is in seconds, and must be in milliseconds')
        room = event.get("room_id")
        if is_element:
            channel = file.header["room_name"] or file.reading.channel
        else:
            room = room or rooms.only_id()
            channel = rooms.name(room) or file.reading.channel
        has_origin = room or is_element
        origin = (
            f"matrix-{fingerprint(room)}"
            if has_origin
            else file.reading.identify(event["event_id"])
        )
        if event["event_id"] in rooms.redacted:
            event = event | {"content": {}, "unsigned": {"redacted_because": {}}}
        return to_message(event, channel, origin, rooms.new_content(event))

    messages = file.each(events, convert)
    # Pages that were fetched backwards can each be in either order.
    return messages if is_element else sorted(oldest_first(messages), key=lambda each: each.time)


def _event(record: Any) -> Any:
    for key in _WRAPPERS if isinstance(record, dict) else ():
        if isinstance(inner := record.get(key), dict) and "event_id" in inner:
            return inner
    return record


def _is_unreadable(event: Any) -> bool:
    with suppress(*MALFORMED):
        return is_undecrypted(event)
    return False


class _Rooms:
    """What a file's events say about their rooms, and about other events."""

    def __init__(self) -> None:
        self.redacted: set[str] = set()
        self._ids: set[str] = set()
        self._names: dict[str | None, tuple[int, str]] = {}
        self._edits: dict[tuple[str, str], list[tuple[int, str, Any]]] = {}

    def note(self, event: Any) -> None:
        with suppress(*MALFORMED):  # A malformed event is reported when it is converted.
            content, time = event.get("content") or {}, int(event["origin_server_ts"])
            if room := event.get("room_id"):
                self._ids.add(room)
            if event["type"] == "m.room.name" and isinstance(content.get("name"), str):
                named = time, content["name"][:MAX_NAME]
                self._names[room] = max(named, self._names.get(room, named))
            if event["type"] == "m.room.redaction":
                self.redacted.add(event.get("redacts") or content["redacts"])
            self._note_edit(event)
            # A server also puts a message's latest edit inside the message.
            self._note_edit(event["unsigned"]["m.relations"]["m.replace"])

    def only_id(self) -> str | None:
        return next(iter(self._ids)) if len(self._ids) == 1 else None

    def name(self, room: str | None) -> str | None:
        """Return the room's latest name, or its id if the file has several rooms."""
        return self._names.get(room, (0, ""))[1] or (room if len(self._ids) > 1 else None)

    def new_content(self, event: Any) -> Any:
        """Return the content of the latest edit that the event's own sender made."""
        edits = self._edits.get((event["event_id"], event["sender"]), ())
        kept = (edit for edit in edits if edit[1] not in self.redacted)
        return max(reversed([*kept]), key=lambda edit: edit[0], default=(0, "", None))[2]

    def _note_edit(self, event: Any) -> None:
        if (target := replaced_id(event)) and not is_redacted(event):
            content = event["content"]["m.new_content"]
            if isinstance(content["body"], str):
                edit = int(event["origin_server_ts"]), str(event["event_id"]), content
                self._edits.setdefault((target, event["sender"]), []).append(edit)
