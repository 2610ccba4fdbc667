"""Turns a broker's payload, in the user's own JSON shape, into a message or a reject."""

from collections.abc import Mapping
from typing import Any

from unbraid.config.table import Table
from unbraid.core.delivery import Reject
from unbraid.core.errors import InputError
from unbraid.core.message import Message
from unbraid.formats.payload import load_json, parse_exact, parse_live

MAX_PAYLOAD = 1_000_000

_ABSENT = object()


class Fields(Table):
    """The `fields` of a [[kafka]] or [[mqtt]] table: the path to each field in a payload."""

    channel: str = "channel"
    id: str = "id"
    speaker: str = "speaker"
    text: str = "text"
    time: str = "time"
    kind: str = "kind"
    reply_to: str = "reply_to"
    in_thread: str = "in_thread"

    def check_envelope(self, offered: tuple[str, ...]) -> None:
        """Check the paths that start with $. They name the broker's metadata, such as $topic."""
        for name, path in self.model_dump().items():
            if path.startswith("$") and path not in offered:
                raise ValueError(f"fields.{name}: {path} is not one of {', '.join(offered)}")


class FieldMapping:
    def __init__(self, origin: str, fields: Fields) -> None:
        self._origin = origin
        self._paths: dict[str, str] = fields.model_dump()
        self._is_standard = all(name == path for name, path in self._paths.items())

    def read(self, payload: bytes, place: str, envelope: Mapping[str, object]) -> Message | Reject:
        """`envelope` holds the broker's metadata for the payload, under names that start with $."""
        try:
            if len(payload) > MAX_PAYLOAD:
                raise InputError(f"the payload is {len(payload):,} bytes; {MAX_PAYLOAD:,} are kept")
            text = payload.decode("utf-8-sig", "replace")
            if self._is_standard and (message := parse_exact(text, self._origin)):
                return message
            record, fields = load_json(text), {}
            for name, path in self._paths.items():
                value = envelope[path] if path in envelope else _look_up(record, path)
                if value is not _ABSENT:
                    fields[name] = value
            return parse_live(fields, self._origin, self._paths)
        except InputError as error:
            return Reject(place, str(error), payload[:MAX_PAYLOAD])


def _look_up(value: Any, path: str) -> Any:
    """Look up the key `a.b`, or else `b` inside `a`, ignoring case. A number indexes a list."""
    if isinstance(value, dict) and path in value:
        return value[path]
    step, _, rest = path.partition(".")
    if isinstance(value, dict):
        inner = value.get(step, _ABSENT)
        if inner is _ABSENT:
            inner = next((value[key] for key in value if key.lower() == step.lower()), _ABSENT)
    elif isinstance(value, list) and step.isdecimal() and int(step) < len(value):
        inner = value[int(step)]
    else:
        return _ABSENT
    return _look_up(inner, rest) if rest else inner
