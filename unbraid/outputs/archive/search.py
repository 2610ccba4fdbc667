"""Writes the word index that `static/search.js` reads in the browser.

The index has a part for each month of the latest year, and one for each earlier year. So a new day
changes only the last part, and a search of many years still loads few files. In a part:

- `pages-N.js` has the titles and addresses of its pages, which are numbered in order of time.
- `words-N.js` has terms, each with the gaps between the numbers of its pages. A term's first
  letters choose its file, so the terms that begin with a word are all in one file.

The files are scripts and not JSON, because a page that is opened from disk may load only scripts.
"""

import json
import re
import sqlite3
import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from itertools import groupby, islice, pairwise
from operator import itemgetter
from zlib import crc32

from unbraid.outputs.archive.catalog import Catalog, Entry
from unbraid.outputs.archive.site import Site, day, readable

# search.js has the same five values.
_PAGES_PER_FILE = 50
_PREFIX_LETTERS, _MAX_LETTERS = 4, 40
#: A term of a page's title is also listed with this after it, to rank that page higher.
_IN_TITLE = "!"
#: Thai, Lao, Myanmar, Khmer, kana and Han have no spaces, so letters and their pairs are the terms.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30ff\u3400-\u9fff"

#: The vowel signs of Indian scripts are parts of words, though `\w` does not match them.
_WORD = re.compile(rf"([{_UNSPACED}]+)|((?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])+)")
_ASCII_WORD = re.compile(rf"([a-z0-9]{{1,{_MAX_LETTERS}}})[a-z0-9]*")
#: Roughly the bytes in a file of words.
_FILE_SIZE = 30_000
#: How many page numbers are gathered in memory before they go to the temporary database.
_BATCH = 100_000


def terms_in(text: str) -> set[str]:
    """Split a text as search.js splits a query. Case and accents are ignored.

    Unlike the terms of `similar`, these are whole words, since a result must have every one.
    """
    if text.isascii():
        return set(_ASCII_WORD.findall(text.lower()))
    terms: set[str] = set()
    plain = "".join(map(_plain_letter, unicodedata.normalize("NFKD", text).lower()))
    for unspaced, word in _WORD.findall(plain):
        terms.update([word[:_MAX_LETTERS]] if word else unspaced, map("".join, pairwise(unspaced)))
    return terms


@cache
def _plain_letter(letter: str) -> str:
    if unicodedata.category(letter)[0] == "M" and not "\u0900" <= letter <= "\u0eff":
        return ""
    return {"ß": "ss", "ς": "\u03c3"}.get(letter, letter)


def page_terms(title: str, texts: Iterable[str]) -> str:
    in_text = terms_in(" ".join(texts))
    return " ".join([*in_text, *(term + _IN_TITLE for term in terms_in(title) & in_text)])


def write_index(
    site: Site,
    catalog: Catalog,
    scratch: sqlite3.Connection,
    on_progress: Callable[[int, int], None],
) -> None:
    months = [each.month for each in catalog.months()]
    periods = dict.fromkeys(each if each[:4] == months[-1][:4] else each[:4] for each in months)
    parts, done, total = [], 0, catalog.count()
    for period in periods:
        part, pages = _Part(site, scratch, period), catalog.with_terms(period)
        while some := list(islice(pages, _PAGES_PER_FILE)):
            part.add(some)
            on_progress(done := done + len(some), total)
        parts.append(part.finish())
    site.folder.write("search/parts.js", _as_script(parts))


class _Part:
    """The index of one period."""

    def __init__(self, site: Site, scratch: sqlite3.Connection, period: str) -> None:
        self._site, self._scratch, self._period = site, scratch, period
        self._numbers: defaultdict[str, array[int]] = defaultdict(lambda: array("I"))
        self._pages = self._gathered = self._size = self._checksum = 0
        scratch.execute("CREATE TABLE IF NOT EXISTS postings (hash, term, numbers)")
        scratch.execute("DELETE FROM postings")

    def add(self, pages: list[tuple[Entry, list[str]]]) -> None:
        """Add as many pages as one file holds."""
        results = [self._result(entry) for entry, _ in pages]
        self._write(f"pages-{self._pages // _PAGES_PER_FILE}", results)
        for _, terms in pages:
            for term in terms:
                self._numbers[term].append(self._pages)
            self._pages += 1
            self._gathered += len(terms)
            if self._gathered >= _BATCH:
                self._store()

    def finish(self) -> dict[str, object]:
        """Write the files of words, and return what the browser must know of this part."""
        self._store()
        files = 1 << (self._size // _FILE_SIZE).bit_length()  # So this number seldom changes.
        query = "SELECT hash % ?, term, numbers FROM postings ORDER BY 1, term, rowid"
        unwritten = set(range(files))
        for file, rows in groupby(self._scratch.execute(query, (files,)), itemgetter(0)):
            terms = [[term, *_gaps(its)] for term, its in groupby(rows, itemgetter(1))]
            self._write(f"words-{file}", terms)
            unwritten.remove(file)
        for file in sorted(unwritten):
            self._write(f"words-{file}", [])
        # The version keeps a browser from mixing new files with those that it has cached.
        return {"period": self._period, "files": files, "version": self._checksum}

    def _store(self) -> None:
        rows = ((_hash(term), term, its.tobytes()) for term, its in self._numbers.items())
        self._scratch.executemany("INSERT INTO postings VALUES (?, ?, ?)", rows)
        self._size += 3 * self._gathered + 10 * len(self._numbers)
        self._numbers.clear()
        self._gathered = 0

    def _result(self, entry: Entry) -> list[str | None]:
        facts = f"{readable(self._site.channels[entry.channel])} · {day(entry.started)}"
        facts += f" · page {entry.page}" * (entry.page > 1)
        return [entry.address, entry.title, entry.summary, entry.status, facts]

    def _write(self, name: str, data: object) -> None:
        script = _as_script(data)
        self._checksum = crc32(script.encode(), self._checksum)
        self._site.folder.write(f"search/{self._period}/{name}.js", script)


def _gaps(rows: Iterable[tuple[int, str, bytes]]) -> list[int]:
    numbers = array("I", b"".join(row[2] for row in rows))
    return [later - earlier for earlier, later in pairwise([0, *numbers])]


def _hash(term: str) -> int:
    value = 0
    for letter in term.removesuffix(_IN_TITLE)[:_PREFIX_LETTERS]:
        value = (value * 131 + ord(letter)) % 1_000_003
    return value


def _as_script(data: object) -> str:
    """The data is in ASCII, so it does not matter which encoding a host declares."""
    text = json.dumps(data, separators=(",", ":")).replace("<", r"\u003c")
    return f"document.currentScript.data = {text};"
