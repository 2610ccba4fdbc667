"""Full-text search, with each database's own kind of index. Migration 0004 builds both.

A query has no operators. Its words are stemmed as English, and a message must have them all.
"""

import re
from collections.abc import Collection, Iterator
from typing import Any

from sqlalchemy import Select, column, func, literal_column, select, table, text

from unbraid.core.errors import InputError
from unbraid.core.message import ChannelKey, StoredMessage
from unbraid.storage.batches import in_channels
from unbraid.storage.database import Database
from unbraid.storage.rows import LINKED, to_stored
from unbraid.storage.tables import messages

MAX_WORDS, MAX_CHARACTERS = 12, 500
_PAGE = 40
_c = messages.c
_BETWEEN_WORDS = re.compile(r"[\s\x00-/:-@\[-`{-\x7f\ud800-\udfff]+")

_FTS = table("messages_search", column("rowid"))

#: A GIN index has no order, so a common word would fetch every message that ever had it. Our index
#: also holds `seq / _BUCKET`, so that the latest buckets of messages can be searched first.
_BUCKET = 4096
_HAS_WORDS = (
    "kind != 'system' AND to_tsvector('unbraid', regexp_replace(text, '[[:punct:]]', ' ', 'g')) "
    "@@ plainto_tsquery('unbraid', regexp_replace(:words, '[[:punct:]]', ' ', 'g'))"
)
_GIN = (
    f"WITH found AS MATERIALIZED (SELECT seq FROM messages WHERE {_HAS_WORDS} AND {{}}) "
    "SELECT seq FROM found WHERE seq < :before ORDER BY seq DESC"
)
_IN_BUCKETS = text(
    _GIN.format(f"ARRAY[seq / {_BUCKET} || ' ' || channel] && CAST(:buckets AS text[])")
)
_IN_RANGE = text(_GIN.format(f"seq / {_BUCKET} >= :start AND seq / {_BUCKET} < :end"))
#: With more channels than this, an index is searched in all channels, and the rows are filtered.
_FEW_CHANNELS = 50


def words_of(query: str) -> list[str]:
    words = [word for word in _BETWEEN_WORDS.split(query) if any(map(str.isalnum, word))]
    if not words:
        raise InputError("give some words to search for")
    if len(words) > MAX_WORDS or len(query) > MAX_CHARACTERS:
        raise InputError(f"search for at most {MAX_WORDS} words, in {MAX_CHARACTERS} characters")
    return words


def matches(
    database: Database, keys: Collection[ChannelKey] | None, query: str, before: int | None = None
) -> Iterator[list[StoredMessage]]:
    """Yield pages of the messages that have all the query's words, newest first.

    They come from the channels with these keys, or from all if that is None.
    """
    words, wanted = words_of(query), None if keys is None else set(keys)
    names = {key.channel for key in keys} if keys and len(keys) <= _FEW_CHANNELS else set()
    if wanted == set():
        return
    before = before or (database.read(select(func.max(_c.seq)))[0][0] or 0) + 1
    for numbers in (_in_sqlite if database.file else _in_postgresql)(
        database, names, words, before
    ):
        rows = database.read(LINKED.where(_c.seq.in_(numbers)).order_by(_c.seq.desc()))
        yield [
            to_stored(row) for row in rows if wanted is None or (row.origin, row.channel) in wanted
        ]


def all_matches(
    database: Database, keys: Collection[ChannelKey], query: str
) -> list[StoredMessage]:
    """Return every match in some small channels, newest first."""
    words, found = words_of(query), LINKED.where(in_channels(database, keys))
    if database.file:
        numbers = _matching({key.channel for key in keys}, words)
        found = found.where((_c.seq + 0).in_(numbers))
    else:  # With IS TRUE, the planner tests these few rows, and does not use the whole index.
        found = found.where(text(f"({_HAS_WORDS}) IS TRUE").bindparams(words=" ".join(words)))
    return sorted(map(to_stored, database.read(found)), key=lambda each: -each.number)


def _matching(names: set[str], words: list[str]) -> Select[Any]:
    quoted = " ".join(f'"{word}"' for word in words)
    places = " OR ".join(f'"{name.encode().hex()}"' for name in names)
    wanted = f"channel:({places}) AND text:({quoted})" if names else f"text:({quoted})"
    return select(_FTS.c.rowid).where(literal_column(_FTS.name).match(wanted))


def _in_sqlite(
    database: Database, names: set[str], words: list[str], before: int
) -> Iterator[list[int]]:
    query = _matching(names, words).order_by(_FTS.c.rowid.desc()).limit(_PAGE)
    while numbers := [row[0] for row in database.read(query.where(_FTS.c.rowid < before))]:
        yield numbers
        before = numbers[-1]


def _in_postgresql(
    database: Database, names: set[str], words: list[str], before: int
) -> Iterator[list[int]]:
    first, last = database.read(select(func.min(_c.seq), func.max(_c.seq)))[0]
    end, span = min(before, last or 0) // _BUCKET + 1, 2
    while first and end > first // _BUCKET:
        lowest = max(end - span, first // _BUCKET)
        buckets = [f"{n} {name}" for n in range(lowest, end) for name in names]
        values = {"words": " ".join(words), "before": before, "start": lowest, "end": end}
        rows = database.read(_IN_BUCKETS if names else _IN_RANGE, values | {"buckets": buckets})
        for start in range(0, len(rows), _PAGE):
            yield [row.seq for row in rows[start : start + _PAGE]]
        end, span = end - span, 4 * span
