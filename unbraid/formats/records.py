"""Turns a Python program's rows into messages, and gives ids back in their own type."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

from msgspec.structs import replace

from unbraid.core.errors import InputError
from unbraid.core.message import ChannelKey, Message
from unbraid.core.values import plain_value
from unbraid.formats.columns import find_headings, is_rounded, joined_time, rounded_error
from unbraid.formats.payload import parse_message

#: The rows are called unsorted if time goes back in more than this share of its steps.
_UNSORTED_SHARE = 0.2


def row_error(row: int, reason: object) -> InputError:
    return InputError(f"row {row} (counting from 0): {reason}")


def headings_in(names: Sequence[Any], has_rows: bool) -> dict[str, Any]:
    """Return the heading of each field, among the names of a table's columns."""
    headings = find_headings(names, {})
    for field in ("speaker", "text", "date" if "date" in headings else "time"):
        if has_rows and field not in headings:
            raise row_error(0, f'"{field}" is missing; the columns are {list(names)!r:.300}')
    return headings


class Records:
    """The messages of a table. Each of `rows` has a cell for the fields that `headings` names."""

    def __init__(self, rows: Iterable[dict[str, Any]], headings: Mapping[str, Any]) -> None:
        self.messages: list[Message] = []
        #: Each row's id, as it was given.
        self._ids: list[Any] = []
        self._first_rows: defaultdict[ChannelKey, dict[str, int]] = defaultdict(dict)
        self._headings = {"time": headings.get("date"), **headings}
        rounded: dict[int, float] = {}
        for row, cells in enumerate(rows):
            if "id" not in headings:
                cells["id"] = row
            if "channel" not in headings:
                cells["channel"] = "chat"
            try:
                message = self._parse(cells)
            except InputError as error:
                raise row_error(row, error) from None
            if message.reply_to and is_rounded(cells["reply_to"]):
                rounded[row] = cells["reply_to"]
            self.messages.append(message)
            self._ids.append(cells["id"])
            self._first_rows[message.key].setdefault(message.id, row)
        if rounded:
            self._restore_replies(rounded)

    def first_row(self, message: Message) -> int:
        """Return the first row that has this message's id, in its channel."""
        return self._first_rows[message.key][message.id]

    def given_id(self, row: int, name: str | None) -> Any:
        """Return an id of this row's channel as the table has it, or else in the same type."""
        if name is None:
            return None
        if (found := self._first_rows[self.messages[row].key].get(name)) is not None:
            return self._ids[found]
        if isinstance(own := self._ids[row], bytes):
            return name.encode()
        with suppress(ValueError, TypeError, ArithmeticError):
            if str(plain_value(converted := type(own)(name))) == name:
                return converted
        return name

    def in_order(self) -> list[Message]:
        """Return the messages to thread: without repeats, and reversed if they are newest first."""
        rows = sorted(row for ids in self._first_rows.values() for row in ids.values())
        messages = [self.messages[row] for row in rows]
        if repeats := len(self.messages) - len(rows):
            row = next(at for at, each in enumerate(self.messages) if self.first_row(each) != at)
            _warn(
                f"{repeats:,} row(s) repeat an id of their channel, and get the link of the first "
                f"row with that id; the first repeat is row {row}"
            )
        back, forward = _count_steps(messages)
        if back > 1 and forward <= _UNSORTED_SHARE * (back + forward):
            _warn("the rows are newest first, so they were threaded from the last row up")
            return messages[::-1]
        if back > max(1, _UNSORTED_SHARE * (back + forward)):
            _warn("the rows are not in order of time, and were threaded as given; sort them first")
        return messages

    def _parse(self, cells: dict[str, Any]) -> Message:
        if is_rounded(cells.get("id")):
            raise rounded_error(self._headings["id"], cells["id"])
        fields = {
            name: value
            for name, cell in cells.items()
            if (value := plain_value(cell)) is not None or name == "text"
        }
        if "date" in fields:
            fields["time"] = joined_time(fields.pop("date"), fields.get("time"))
        return parse_message(fields, names=self._headings)

    def _restore_replies(self, rounded: Mapping[int, float]) -> None:
        """Find the ids that pandas rounded, when it made a `reply_to` column with gaps float."""
        exact: defaultdict[tuple[ChannelKey, float], list[str]] = defaultdict(list)
        for key, ids in self._first_rows.items():
            for name in ids:
                with suppress(ValueError):
                    exact[key, float(name)].append(name)
        for row, cell in rounded.items():
            message = self.messages[row]
            found = exact[message.key, cell]
            if len(found) > 1 or found == [message.id]:
                raise row_error(row, rounded_error(self._headings["reply_to"], cell))
            if found:
                self.messages[row] = replace(message, reply_to=found[0])


def _count_steps(messages: Iterable[Message]) -> tuple[int, int]:
    """Count how often time goes back within a channel, and how often it goes forward."""
    latest: dict[ChannelKey, datetime] = {}
    back = forward = 0
    for message in messages:
        before = latest.get(key := message.key, message.time)
        latest[key] = message.time
        back += message.time < before
        forward += message.time > before
    return back, forward


def _warn(text: str) -> None:
    warnings.warn(text, stacklevel=4)  # This points at the line that called `disentangle`.
