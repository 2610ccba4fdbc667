"""A message as JSON: a line of a JSON Lines file, or what a program hands to `Disentangler`."""

import json
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, Any

import msgspec
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from unbraid.core.errors import InputError
from unbraid.core.message import MAX_NAME, MAX_TEXT, Kind, Message

_UNSTORABLE = re.compile(r"[\x00\ud800-\udfff]")
_PAST_MICROSECONDS = re.compile(r"\.\d{7}")
#: A number, unless it is a date such as 20260301.
_SECONDS = re.compile(r"(?!(?:19|20)\d{6}$)[\d.]+")
_Name = Annotated[str, Field(max_length=MAX_NAME, pattern=r"^[^\x00]*$")]
_Id = Annotated[_Name, Field(min_length=1)]


class _Payload(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    channel: _Id
    id: _Id
    speaker: _Name
    text: Annotated[str, Field(max_length=MAX_TEXT)]
    time: datetime
    kind: Kind = "message"
    reply_to: _Id | None = None
    origin: _Name | None = None
    in_thread: bool = False

    @model_validator(mode="before")
    @classmethod
    def _as_people_write_it(cls, fields: Any) -> Any:
        """Keys and kinds in any case, null or "" for a field that is left out, and any ISO 8601."""
        if not isinstance(fields, Mapping):
            return fields
        tidy = {str(key).strip().lower(): _as_meant(value) for key, value in fields.items()}
        for optional in ("kind", "reply_to", "in_thread"):
            if tidy.get(optional) in (None, ""):
                tidy.pop(optional, None)
        if tidy.get("text", "") is None:  # an upload with no words
            tidy["text"] = ""
        for free in ("speaker", "text"):
            if isinstance(tidy.get(free), str):
                tidy[free] = storable(tidy[free])
        if isinstance(tidy.get("kind"), str):
            tidy["kind"] = tidy["kind"].strip().lower()
        if isinstance(time := tidy.get("time"), str) and not _SECONDS.fullmatch(time):
            with suppress(ValueError):
                tidy["time"] = datetime.fromisoformat(time)
        return tidy

    @field_validator("time")
    @classmethod
    def _in_utc(cls, time: datetime, info: ValidationInfo) -> datetime:
        time = time if time.tzinfo else time.replace(tzinfo=UTC)
        time = min(time, info.context) if info.context else time
        if not 1970 <= time.year < 3000:
            raise ValueError("the year must be from 1970 to 2999")
        return time.astimezone(UTC)


_TidyName = Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_NAME)]


class _Tidy(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    """A payload as programs write it, which is read ten times as fast. The rest go to _Payload."""

    channel: _TidyName
    id: _TidyName | int
    speaker: Annotated[str, msgspec.Meta(max_length=MAX_NAME)]
    text: Annotated[str, msgspec.Meta(max_length=MAX_TEXT)]
    time: Annotated[datetime, msgspec.Meta(tz=True)] | Annotated[float, msgspec.Meta(ge=0, le=1e10)]
    kind: Kind = "message"
    reply_to: _TidyName | None = None


_decode_tidy = msgspec.json.Decoder(_Tidy).decode
PAYLOAD_SCHEMA = _Payload.model_json_schema() | {"title": "PostedMessage"}


def storable(text: str) -> str:
    """With U+FFFD for NUL and lone surrogates, which JSON allows and databases refuse."""
    return _UNSTORABLE.sub("\ufffd", text)


def load_json(text: str) -> dict[str, Any]:
    try:
        fields = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"not a JSON object ({error.msg}: column {error.colno})") from None
    except (RecursionError, ValueError):
        raise InputError("not a JSON object (too deeply nested, or too long a number)") from None
    if not isinstance(fields, dict):
        raise InputError("not a JSON object (it has no braces around it)")
    return fields


def parse_message(
    payload: str | Mapping[str, object],
    origin: str = "",
    latest: datetime | None = None,
    names: Mapping[str, str] | None = None,
) -> Message:
    """Check a payload. `origin` applies unless it states its own.

    A time after `latest` counts as that. `names` says what the user calls each field.
    """
    if isinstance(payload, str) and not latest and (message := _if_tidy(payload, origin)):
        return message
    try:
        loaded = load_json(payload) if isinstance(payload, str) else payload
        fields = _Payload.model_validate(loaded, context=latest)
    except ValidationError as error:
        raise InputError(_reason(error, names or {})) from None
    return Message(
        fields.channel,
        fields.id,
        fields.speaker,
        fields.text,
        fields.time,
        fields.kind,
        fields.reply_to,
        fields.origin or origin,
        fields.in_thread,
    )


def _as_meant(value: Any) -> Any:
    """A data frame has 17.0 for 17, and NaN for null."""
    if not isinstance(value, float):
        return value
    return None if math.isnan(value) else int(value) if value.is_integer() else value


def _if_tidy(line: str, origin: str) -> Message | None:
    try:
        tidy = _decode_tidy(line)
    except (msgspec.DecodeError, UnicodeError):
        return None
    time, name = tidy.time, str(tidy.id)
    if isinstance(time, float):
        time = datetime.fromtimestamp(time, UTC)
    elif _PAST_MICROSECONDS.search(line):  # msgspec rounds them, where pydantic cuts them off
        return None
    if "\\u0000" in line or len(name) > MAX_NAME or not 1970 <= time.year < 3000:
        return None
    time = time.astimezone(UTC)
    return Message(
        tidy.channel, name, tidy.speaker, tidy.text, time, tidy.kind, tidy.reply_to, origin
    )


def _reason(error: ValidationError, names: Mapping[str, str]) -> str:
    first = error.errors()[0]
    if not first["loc"]:
        return "not a Message or a mapping"
    field = names.get(str(first["loc"][0]), first["loc"][0])
    if first["type"] == "missing":
        return f'"{field}" is missing'
    if first["loc"][0] == "time" and first["type"] != "value_error":
        return (
            f'"{field}" is {first["input"]!r:.60}, which is neither ISO 8601 '
            "(2026-03-01T10:00:00Z) nor seconds since the epoch"
        )
    return f'"{field}": {first["msg"].removeprefix("Value error, ")}'
