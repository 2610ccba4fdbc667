"""Lists the pages of conversations in a temporary database, so that memory does not grow.

Everything is read back in order of time. A new day then changes only the last part of each list.
"""

import sqlite3
from collections.abc import Iterator
from typing import NamedTuple


class Entry(NamedTuple):
    """What the lists, the sitemap, the feed and the search results say of one page."""

    address: str
    channel: str
    #: Counts from 1. Only a very long conversation has more than one page.
    page: int
    title: str
    summary: str
    status: str | None
    author: str
    size: int
    #: The times of the page's first and last messages in ISO 8601, which sorts as text. On a
    #: first page, they are those of the whole conversation.
    started: str
    updated: str


class Month(NamedTuple):
    #: Written as 2026-03.
    month: str
    conversations: int


_FIELDS = ", ".join(Entry._fields)
_IN_ORDER = "ORDER BY started, address"


class Catalog:
    def __init__(self, scratch: sqlite3.Connection) -> None:
        self._scratch = scratch
        scratch.execute(f"CREATE TABLE entries ({_FIELDS})")
        scratch.execute("CREATE INDEX entries_by_time ON entries (started, address)")
        scratch.execute("CREATE TABLE terms (entry INTEGER PRIMARY KEY, terms)")

    def add(self, entry: Entry, terms: str) -> None:
        """`terms` are those by which search finds the page, with spaces between them."""
        marks = ", ".join("?" * len(entry))
        added = self._scratch.execute(f"INSERT INTO entries VALUES ({marks})", entry).lastrowid
        self._scratch.execute("INSERT INTO terms VALUES (?, ?)", (added, terms))

    def pages(self) -> Iterator[Entry]:
        return self._entries(_IN_ORDER)

    def count(self) -> int:
        total: int = self._scratch.execute("SELECT count(*) FROM entries").fetchone()[0]
        return total

    def months(self, channel: str | None = None) -> list[Month]:
        """Return the months in which a page of this channel, or of any, starts. Oldest first."""
        query = """SELECT substr(started, 1, 7), sum(page = 1) FROM entries
            WHERE :channel IS NULL OR channel = :channel GROUP BY 1 ORDER BY 1"""
        return list(map(Month._make, self._scratch.execute(query, {"channel": channel})))

    def in_month(self, channel: str, month: str) -> Iterator[Entry]:
        these = "WHERE started BETWEEN :month AND :month || '~' AND channel = :channel AND page = 1"
        return self._entries(f"{these} {_IN_ORDER}", channel=channel, month=month)

    def latest(self, limit: int, channel: str | None = None) -> list[Entry]:
        these = "WHERE page = 1 AND (:channel IS NULL OR channel = :channel)"
        order = f"ORDER BY started DESC, address DESC LIMIT {limit}"
        return list(self._entries(f"{these} {order}", channel=channel))

    def with_terms(self, period: str) -> Iterator[tuple[Entry, list[str]]]:
        """Yield the pages that start in a year or a month, each with its terms."""
        query = f"""SELECT {_FIELDS}, terms FROM entries JOIN terms ON entry = entries.rowid
            WHERE started BETWEEN :period AND :period || '~' {_IN_ORDER}"""
        for *fields, terms in self._scratch.execute(query, {"period": period}):
            yield Entry._make(fields), terms.split()

    def _entries(self, clauses: str, **values: str | None) -> Iterator[Entry]:
        rows = self._scratch.execute(f"SELECT {_FIELDS} FROM entries {clauses}", values)
        return map(Entry._make, rows)
