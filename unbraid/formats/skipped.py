"""Counts the records and files that could not be read, so that they are reported once."""

import warnings
from collections import Counter


class Skipped:
    def __init__(self) -> None:
        self._counts = Counter[tuple[str, str]]()
        self._first_places: dict[tuple[str, str], str] = {}

    def add(self, what: str, place: str, reason: str) -> None:
        """Note a skipped "record" or "file". Those with the same reason are counted together."""
        self._counts[what, reason] += 1
        self._first_places.setdefault((what, reason), place)

    def report(self) -> None:
        for (what, reason), count in self._counts.items():
            first = self._first_places[what, reason]
            warnings.warn(
                f"skipped {count:,} {what}(s): {reason}; the first is {first}", stacklevel=1
            )
        self._counts.clear()
        self._first_places.clear()
