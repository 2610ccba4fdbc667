"""A message as JSON: a line of a JSON Lines file, or what a program hands to `Disentangler`."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from unbraid.core.errors import InputError
from unbraid.core.message import MAX_NAME, MAX_TEXT, Kind, Message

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
        """Keys and kinds in any case, null or "" for a field that is left out, and 17.0 for 17."""
        if not isinstance(fields, Mapping):
            return fields
        tidy: dict[str, Any] = {
            str(key).strip().lower(): int(value)
            if isinstance(value, float) and value.is_integer()
            else value
            for key, value in fields.items()
        }
        for optional in ("kind", "reply_to", "in_thread"):
            if tidy.get(optional) in (None, ""):
                tidy.pop(optional, None)
        if tidy.get("text", "") is None:  # an upload with no words
            tidy["text"] = ""
        if isinstance(tidy.get("kind"), str):
            tidy["kind"] = tidy["kind"].strip().lower()
        return tidy

    @field_validator("time")
    @classmethod
    def _in_utc(cls, time: datetime) -> datetime:
        if not 1970 <= time.year < 3000:
            raise ValueError("the year must be from 1970 to 2999")
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


def parse_message(payload: str | bytes | Mapping[str, object], origin: str = "") -> Message:
    """Check a payload. `origin` applies unless it states its own."""
    try:
        if isinstance(payload, str | bytes):
            fields = _Payload.model_validate_json(payload)
        else:
            fields = _Payload.model_validate(payload)
    except ValidationError as error:
        raise InputError(_reason(error)) from None
    return Message(
        fields.channel,
        fields.id,
        fields.speaker,
        fields.text.replace("\0", "\ufffd"),
        fields.time,
        fields.kind,
        fields.reply_to,
        fields.origin or origin,
        fields.in_thread,
    )


def _reason(error: ValidationError) -> str:
    first = error.errors()[0]
    if not first["loc"]:
        return f"not a JSON object ({first['msg'].replace('at line 1 column', 'at column')})"
    field = first["loc"][0]
    if first["type"] == "missing":
        return f'"{field}" is missing'
    if field == "time" and first["type"] != "value_error":
        return (
            f'"time" is {first["input"]!r:.60}, which is neither ISO 8601 '
            "(2026-03-01T10:00:00Z) nor seconds since the epoch"
        )
    return f'"{field}": {first["msg"].removeprefix("Value error, ")}'
