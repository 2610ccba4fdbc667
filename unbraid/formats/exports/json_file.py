"""Reads a JSON file's records one by one, so that an odd record does not cost the rest."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, pairwise
from typing import Any, TypeVar

from unbraid.core.errors import InputError, UnusableLogError
from unbraid.core.message import Message
from unbraid.formats.reading import Reading
from unbraid.formats.source import NoLogError, Source

T = TypeVar("T")
#: Records with their zero-based numbers, which are line numbers in JSON Lines.
Numbered = Iterable[tuple[int, Any]]

#: Reading a record of an unexpected shape can raise any of these.
MALFORMED = (AttributeError, LookupError, OverflowError, RecursionError, TypeError, ValueError)
#: A file is given up once this many of its records are bad, if they outnumber the good ones.
MAX_BAD_RECORDS = 1000


class JsonFile:
    """One file that is being read. `unit` is what its numbers count: "line" or "message"."""

    def __init__(self, source: Source, reading: Reading, unit: str, document: Any = None) -> None:
        self.reading = reading
        #: The object that holds the records. It is empty for a plain list and for JSON Lines.
        self.header: dict[str, Any] = document if isinstance(document, dict) else {}
        self._path, self._unit = source.path, unit
        self._has_records = False
        self._first_fault: str | None = None
        #: What is skipped before the first message, as a file with none is reported as a whole.
        self._held: list[tuple[int, str]] | None = []

    def each(self, records: Numbered, convert: Callable[[Any], T | None]) -> Iterator[T]:
        """Convert each record, and skip those that fail. `convert` returns None to ignore one."""
        good = bad = 0
        for number, record in records:
            try:
                result = convert(record)
            except UnusableLogError as error:
                raise UnusableLogError(f"{self._place(number)}: {error}") from None
            except MALFORMED as error:
                self.skip(number, _reason(error, record))
                if (bad := bad + 1) >= MAX_BAD_RECORDS and bad > good:
                    raise NoLogError(f"{self._first_fault}; most of its records are bad") from None
                continue
            good += 1
            if result is None:
                self._has_records = True
            else:
                yield result

    def skip(self, number: int, reason: str) -> None:
        self._first_fault = self._first_fault or f"{self._place(number)}: {reason}"
        if self._held is not None:
            self._held.append((number, reason))
        else:
            self.reading.skipped.in_a_row = 0  # `each` decides when a JSON file is given up.
            self.reading.skipped.add("record", self._place(number), reason)

    def checked(self, messages: Iterable[Message]) -> Iterator[Message]:
        """Pass the messages on. A file that has records and gives no message is an error."""
        if first := next(messages := iter(messages), None):
            held, self._held = self._held or [], None
            for number, reason in held:
                self.skip(number, reason)
            return chain([first], messages)
        if self._first_fault:
            raise NoLogError(f"{self._first_fault}; no message could be read")
        if self._has_records:
            raise NoLogError(f"{self._path}: it has only edits or reactions, and no message")
        return messages

    def _place(self, number: int) -> str:
        return f"{self._path}, {self._unit} {number + 1}"


def oldest_first(messages: Iterable[Message]) -> list[Message]:
    """Reverse the messages if time mostly goes back, as in what an API returns."""
    listed = list(messages)
    steps = pairwise(listed)
    is_reversed = sum((one.time > other.time) - (one.time < other.time) for one, other in steps) > 0
    return listed[::-1] if is_reversed else listed


def _reason(error: Exception, record: Any) -> str:
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, KeyError):
        return f'"{error.args[0]}" is missing'
    return "a field has the wrong type" if isinstance(record, dict) else "not a JSON object"
