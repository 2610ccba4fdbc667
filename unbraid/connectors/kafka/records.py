"""Turns Kafka's records into messages and rejects."""

import json
from contextlib import suppress
from typing import Any

from unbraid.connectors.mapping import MAX_PAYLOAD, FieldMapping
from unbraid.core.delivery import Reject
from unbraid.core.message import Message

#: A Schema Registry's serialiser starts its output with a zero byte and a four-byte schema id.
_MAGIC, _FRAME_SIZE = b"\0", 5


def read_record(mapping: FieldMapping, shard: str, record: Any) -> Message | Reject | None:
    """Return None for a tombstone. It names only a key, which is no one message, to compact."""
    if (value := record.value) is None:
        return None
    # A recreated topic reuses its offsets, so the timestamp keeps the place unique.
    place = f"{shard}:{record.offset}@{record.timestamp}"
    if _is_framed(value):
        if not value[_FRAME_SIZE:].lstrip().startswith((b"{", b"[")):
            reason = "not a JSON payload; of a Schema Registry's formats, only JSON Schema is read"
            return Reject(place, reason, value[:MAX_PAYLOAD])
        value = value[_FRAME_SIZE:]
    envelope = {
        "$topic": record.topic,
        "$key": record.key and _read_key(record.key),
        "$offset": place,
        "$timestamp": record.timestamp and record.timestamp / 1000,
    }
    return mapping.read(value, place, envelope)


def _read_key(key: bytes) -> object:
    if _is_framed(key):
        with suppress(ValueError, RecursionError):
            return json.loads(key[_FRAME_SIZE:])
    return key.decode(errors="replace")


def _is_framed(data: bytes) -> bool:
    return data.startswith(_MAGIC) and len(data) > _FRAME_SIZE
