"""Validates a message that is given as JSON or as a mapping, and turns it into a `Message`."""

import json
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
from unbraid.core.values import plain_value

#: As `latest`, this makes any future time valid, and leaves it for the daemon's inbox to correct.
_FAR_FUTURE = datetime(2999, 1, 1, tzinfo=UTC)
_UNSTORABLE = re.compile(r"[\x00\ud800-\udfff]")
_PAST_MICROSECONDS = re.compile(r"\.\d{7}")
#: Matches a number of seconds, but not a date such as 20260301.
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
    def _normalise(cls, fields: Any) -> Any:
        """Accept keys and kinds in any case, null or "" for an omitted field, and any ISO 8601."""
        if not isinstance(fields, Mapping):
            return fields
        clean = {str(key).strip().lower(): plain_value(value) for key, value in fields.items()}
        for optional in ("kind", "reply_to", "in_thread"):
            if clean.get(optional) in (None, ""):
                clean.pop(optional, None)
        if clean.get("text", "") is None:  # as for an upload with no caption
            clean["text"] = ""
        for name in ("speaker", "text"):
            if isinstance(clean.get(name), str):
                clean[name] = storable(clean[name])
        if isinstance(clean.get("kind"), str):
            clean["kind"] = clean["kind"].strip().lower()
        if isinstance(time := clean.get("time"), str) and not _SECONDS.fullmatch(time):
            with suppress(ValueError):
                clean["time"] = datetime.fromisoformat(time)
        return clean

    @field_validator("time")
    @classmethod
    def _in_utc(cls, time: datetime, info: ValidationInfo) -> datetime:
        time = time if time.tzinfo else time.replace(tzinfo=UTC)
        time = min(time, info.context) if info.context else time
        if not 1970 <= time.year < 3000:
            raise ValueError("the year must be from 1970 to 2999")
        return time.astimezone(UTC)


_StrictName = Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_NAME)]


class _StrictPayload(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    """The common, exact form of a payload. It is parsed ten times as fast as `_Payload`."""

    channel: _StrictName
    id: _StrictName | int
    speaker: Annotated[str, msgspec.Meta(max_length=MAX_NAME)]
    text: Annotated[str, msgspec.Meta(max_length=MAX_TEXT)]
    time: Annotated[datetime, msgspec.Meta(tz=True)] | Annotated[float, msgspec.Meta(ge=0, le=1e10)]
    kind: Kind = "message"
    reply_to: _StrictName | None = None
    in_thread: bool = False


_decode_strict = msgspec.json.Decoder(_StrictPayload).decode
PAYLOAD_SCHEMA = _Payload.model_json_schema() | {"title": "PostedMessage"}


def storable(text: str) -> str:
    """Replace NUL and lone surrogates, which JSON allows and databases refuse, with U+FFFD."""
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
    account: str | None = None,
) -> Message:
    """Validate a payload. `origin` applies unless the payload states its own.

    A time after `latest` is clamped to it. `names` has the user's field names, for error messages.
    """
    may_be_exact = not (latest or account)
    if may_be_exact and isinstance(payload, str) and (message := parse_exact(payload, origin)):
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
        account and storable(account)[:MAX_NAME],
    )


def parse_live(
    fields: dict[str, Any], origin: str, names: Mapping[str, str] | None = None
) -> Message:
    """Validate fields that were sent to a daemon as JSON. Their time may be in the future."""
    with suppress(UnicodeError, RecursionError):
        if message := parse_exact(msgspec.json.encode(fields).decode(), origin):
            return message
    return parse_message(fields, origin, _FAR_FUTURE, names)


def parse_exact(line: str, origin: str) -> Message | None:
    """Parse JSON quickly if it has the common, exact form. Otherwise return None."""
    try:
        data = _decode_strict(line)
    except (msgspec.DecodeError, UnicodeError):
        return None
    time, name = data.time, str(data.id)
    if isinstance(time, float):
        time = datetime.fromtimestamp(time, UTC)
    elif _PAST_MICROSECONDS.search(line):  # msgspec rounds extra digits, but pydantic drops them
        return None
    if "\\u0000" in line or len(name) > MAX_NAME or not 1970 <= time.year < 3000:
        return None
    if time.tzinfo is not UTC:
        time = time.astimezone(UTC)
    return Message(
        data.channel,
        name,
        data.speaker,
        data.text,
        time,
        data.kind,
        data.reply_to,
        origin,
        data.in_thread,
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
