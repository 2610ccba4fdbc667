"""Reads JSON records of no particular program, whose keys are the usual headings of a table."""

from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from unbraid.core.errors import InputError, UnusableLogError
from unbraid.core.message import Message
from unbraid.formats.clock import Clock
from unbraid.formats.columns import (
    find_headings,
    is_rounded,
    joined_time,
    normalised,
    rounded_error,
)
from unbraid.formats.exports.json_file import JsonFile, Numbered, oldest_first
from unbraid.formats.jsonl import read_payload
from unbraid.formats.payload import parse_message
from unbraid.formats.reading import Reading

_OWN_KEYS = {"channel", "id", "speaker", "text", "time"}
#: Keys that are usual in JSON, for a field that has none of a table's headings.
_MORE_KEYS = {
    "speaker": "fromuser sendername senderfullname authorname displayname nickname creator u "
    "userid authorid senderid",
    "time": "timestampms created createat createddate createddatetime datesent",
    "reply_to": "parentid replytoid replytomessageid",
    "kind": "type",
}
#: Where a field's value is an object, the first of these keys in it has the value.
_INNER_KEYS = {
    "speaker": "username nickname nick name displayname login user id",
    "text": "text body content",
    "time": "date",
    "id": "oid",
    "channel": "name id",
    "reply_to": "id messageid oid",
}
_MAX_TIME_LENGTH = 100
_EVENTS = "system service event join joined part leave left quit kick nick topic mode"
_KINDS = dict.fromkeys(_EVENTS.split(), "system") | {"action": "action", "emote": "action"}


def is_record(record: Any) -> bool:
    return isinstance(record, dict) and {"speaker", "text"} <= _keys(tuple(record), ()).keys()


def is_exact(record: Mapping[str, Any], reading: Reading) -> bool:
    """Whether the record is in Unbraid's own form, and no option changes how it is read."""
    options = reading.options
    if options.columns or options.time_format or options.zone or not _is_own(record):
        return False
    try:
        read_payload(record, Reading(options, reading.channel))
    except InputError:
        return False
    return True


def read_exact(records: Numbered, file: JsonFile) -> Iterator[Message]:
    reading = file.reading

    def convert(record: Any) -> Message:
        origin = reading.origin  # Once it is known, a call is saved for each line.
        return parse_message(record, origin) if origin else read_payload(record, reading)

    return file.each(records, convert)


def read_list(records: list[Any], file: JsonFile) -> Iterable[Message]:
    """Unbraid's own form is threaded in the order of the file. Any other may be newest first."""
    first: dict[str, Any] = next(filter(is_record, records), {})
    read_all = read_exact if is_exact(first, file.reading) else read
    messages = read_all(enumerate(records), file)
    return messages if _is_own(first) else oldest_first(messages)


def read(records: Numbered, file: JsonFile) -> Iterator[Message]:
    reading, clock = file.reading, file.reading.clock()
    named = tuple(reading.options.columns.items())

    def convert(numbered: tuple[int, Any]) -> Message:
        number, record = numbered
        fields = _fields(record, named)
        fields["time"] = _time(fields, clock)
        if fields.get("id") in (None, ""):
            fields["id"] = f"{reading.prefix}{number}"
        if fields.get("channel") in (None, ""):
            fields["channel"] = reading.channel
        return read_payload(fields, reading)

    return file.each(((each[0], each) for each in records), convert)


def _is_own(record: Mapping[str, Any]) -> bool:
    return {key.strip().lower() for key in record} >= _OWN_KEYS


@lru_cache(maxsize=256)
def _keys(keys: tuple[str, ...], named: tuple[tuple[str, str], ...]) -> dict[str, str]:
    """Return the key that holds each field. `named` holds the --column headings."""
    found, by_name = find_headings(keys, dict(named)), {normalised(key): key for key in keys}
    for field, names in _MORE_KEYS.items():
        usual = [by_name[name] for name in names.split() if name in by_name]
        if usual and field not in dict(named):
            found.setdefault(field, usual[0])
    return found


def _fields(record: Any, named: tuple[tuple[str, str], ...]) -> dict[str, Any]:
    if not isinstance(record, dict):
        raise InputError("not a JSON object")
    record = record | {path: _at(record, path) for _, path in named if "." in path}
    keys = _keys(tuple(record), named)
    for field, heading in named:
        if field in ("speaker", "text", "time") and field not in keys:
            raise InputError(f'"{heading}" is missing')
    if missing := [field for field in ("speaker", "text") if field not in keys]:
        raise InputError(f'"{missing[0]}" is missing (name its key with --column)')
    fields = {field: _value(field, record[key]) for field, key in keys.items()}
    for field in ("id", "reply_to"):
        if is_rounded(fields.get(field)):
            raise rounded_error(keys[field], fields[field])
    if not _is_own(record):  # In another program's records, these keys may mean something else.
        fields["kind"] = _KINDS.get(str(fields.get("kind")).lower())
        for field in {"origin", "in_thread"} - dict(named).keys():
            fields.pop(field, None)
    elif normalised(keys.get("kind", "")) == "type":
        del fields["kind"]
    return _with_gitter(fields, record) if {"fromUser", "sent"} <= record.keys() else fields


def _with_gitter(fields: dict[str, Any], record: dict[str, Any]) -> dict[str, Any]:
    """Gitter has native threads, `/me` lines, and users who speak through its Matrix bridge."""
    bridged = record.get("virtualUser") or {}
    fields["speaker"] = bridged.get("externalId", "").partition(":")[0] or fields["speaker"]
    fields["in_thread"] = bool(record.get("parentId"))
    if record.get("status") is True:
        fields |= {"kind": "action", "text": fields["text"].removeprefix(f"@{fields['speaker']} ")}
    return fields


def _at(record: dict[str, Any], path: str) -> Any:
    """Follow a path such as `author.login`, unless the record has it as one key."""
    value: Any = record
    for key in [path] if path in record else path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _value(field: str, value: Any) -> Any:
    for _ in range(2):  # Microsoft Teams, for one, has `from.user.displayName`.
        if isinstance(value, dict):
            inner = {normalised(key): each for key, each in value.items() if each is not None}
            names = _INNER_KEYS.get(field, "").split()
            found = [inner[name] for name in names if name in inner]
            value = next(filter(None, found), found[0] if found else value)
    return value


def _time(fields: dict[str, Any], clock: Clock) -> Any:
    time = joined_time(fields.pop("date", None), fields.get("time"))
    if time in (None, ""):
        raise InputError('"time" is missing (name its key with --column)')
    if not isinstance(time, str | int | float) or len(str(time)) > _MAX_TIME_LENGTH:
        raise InputError('"time" is not a time')
    try:
        return clock.read_text(str(time))
    except InputError as error:
        if "may come first" in str(error):  # Skipping would lose the first twelve days of a month.
            raise UnusableLogError(error) from None
        raise
