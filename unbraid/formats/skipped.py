"""Counts the records and files that could not be read, so that they are reported once."""

import re
import warnings
from dataclasses import dataclass

from unbraid.core.errors import InputError

#: A file is given up after this many records in a row have been skipped.
MAX_IN_A_ROW = 100_000
#: A report names this many causes, and only counts the rest.
_MAX_CAUSES = 10
_MAX_CHARACTERS = 400
#: Matches a quoted value or a number, in which two reasons with the same cause may differ.
_PARTICULARS = re.compile(r"""(?<=\s)['"].*|\d+""", re.DOTALL)


@dataclass
class _Cause:
    what: str
    first_place: str
    first_reason: str
    count: int = 0


class Skipped:
    def __init__(self) -> None:
        self._causes: dict[tuple[str, str], _Cause] = {}
        self._others = 0
        self._warnings: dict[str, tuple[str, int]] = {}
        #: How many things were skipped, and how many since `in_a_row` was last set to 0.
        self.total = self.in_a_row = 0
        #: The place and reason of the first of those in a row.
        self.first_in_row = ""

    def add(self, what: str, place: str, reason: str) -> None:
        """Note a skipped "record" or "file". Those with the same reason are counted together."""
        key = what, _PARTICULARS.sub("", reason)
        if key not in self._causes and len(self._causes) < _MAX_CAUSES:
            self._causes[key] = _Cause(what, _shown(place), _shown(reason))
        if key in self._causes:
            self._causes[key].count += 1
        else:
            self._others += 1
        if not self.in_a_row:
            self.first_in_row = f"{_shown(place)}: {_shown(reason)}"
        self.total += 1
        self.in_a_row += 1
        if self.in_a_row > MAX_IN_A_ROW:
            raise InputError(f"{place}: over {MAX_IN_A_ROW:,} records in a row cannot be read")

    def warn(self, cause: str, text: str) -> None:
        """Keep a warning about one file. Only the first of each cause is shown, with a count."""
        first, count = self._warnings.get(cause, (text, 0))
        self._warnings[cause] = first, count + 1

    def report(self) -> None:
        """Warn of what has been skipped since the last report."""
        for text, count in self._warnings.values():
            more = f". The same goes for {count - 1:,} more file(s)" if count > 1 else ""
            warnings.warn(_shown(text) + more, stacklevel=1)
        for cause in self._causes.values():
            warnings.warn(
                f"skipped {cause.count:,} {cause.what}(s): {cause.first_reason}; the first is "
                f"{cause.first_place}",
                stacklevel=1,
            )
        if self._others:
            warnings.warn(f"skipped {self._others:,} more, for other reasons", stacklevel=1)
        self._causes, self._others, self._warnings = {}, 0, {}


def _shown(text: str) -> str:
    """Shorten a text and remove its control characters, since it may quote a file."""
    if len(text) > _MAX_CHARACTERS:
        text = f"{text[: _MAX_CHARACTERS // 2]}…{text[-_MAX_CHARACTERS // 2 :]}"
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)
