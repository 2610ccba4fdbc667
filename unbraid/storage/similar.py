"""The index of what was asked: a text, its terms and its vector, under a message's number.

All three are in one row, so one DELETE erases them. Migration 0007 builds the word index, which is
FTS5 on SQLite and GIN on PostgreSQL. It finds and counts rows. The caller ranks them, so
that both databases give the same order.
"""

from collections.abc import Collection, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from sqlalchemy import (
    ColumnElement,
    Connection,
    Text,
    bindparam,
    case,
    column,
    delete,
    func,
    literal_column,
    select,
    table,
    text,
    true,
    update,
)
from sqlalchemy.dialects.postgresql import ARRAY

from unbraid.core.message import ChannelKey
from unbraid.questions.terms import terms_of
from unbraid.storage import bulk, purging
from unbraid.storage.database import AnyRow, Database
from unbraid.storage.rows import among, in_pages
from unbraid.storage.tables import similar_texts

#: A term is counted up to _COUNTED. Beyond that, the latest _SAMPLE texts give an estimate.
_COUNTED, _SAMPLE = 300, 1000
_c = similar_texts.c
_STORED = select(_c.number, _c.text).where(_c.number.in_(bindparam("numbers")))
_FTS = table("similar_search", column("rowid"))
_GIN = literal_column("string_to_array(trim(terms), ' ')", ARRAY(Text))
_COUNT_FTS = text(
    "SELECT count(*) FROM "
    "(SELECT 1 FROM similar_search WHERE similar_search MATCH :wanted LIMIT :most)"
)
#: Without MATERIALIZED, a LIMIT can make the planner scan the table in the hope of early matches.
_COUNT_GIN = text(
    "WITH found AS MATERIALIZED "
    f"(SELECT FROM similar_texts WHERE {_GIN} @> CAST(:wanted AS text[])) "
    "SELECT count(*) FROM (SELECT FROM found LIMIT :most) AS some_found"
)


class Scope(NamedTuple):
    """The rows that a query may find. None sets no limit."""

    channels: Collection[ChannelKey] | None
    before: int | None


def write_texts(connection: Connection, key: ChannelKey, texts: Mapping[int, str | None]) -> None:
    """Make these the texts of a channel's messages, by number. A changed text loses its vector."""
    for page in in_pages(texts):
        old = {row.number: row.text for row in connection.execute(_STORED, {"numbers": page})}
        changed = [number for number in page if texts[number] != old.get(number)]
        if stale := [number for number in changed if number in old]:
            connection.execute(delete(similar_texts).where(_c.number.in_(stale)))
        rows = [
            (number, *key, f" {' '.join(terms_of(new))} ", new)
            for number in changed
            if (new := texts[number])
        ]
        names = ("number", "origin", "channel", "terms", "text")
        bulk.insert(connection, similar_texts, names, rows)


def purge(database: Database) -> None:
    """Clear removed text from the index's files. On SQLite, a checkpoint must follow."""
    if database.file:
        purging.merge_index(database, _FTS.name)
    else:
        database.maintain("VACUUM (ANALYZE, INDEX_CLEANUP ON) similar_texts")


def count_terms(
    database: Database, terms: Sequence[str], channels: Collection[ChannelKey] | None = None
) -> tuple[int, dict[str, int]]:
    """Return about how many texts the channels have, and about how many have each term."""
    texts = select(_c.number, _c.terms).where(among(channels, similar_texts))
    latest = database.read(texts.order_by(_c.number.desc()).limit(_SAMPLE))
    sample, total = "".join(row.terms for row in latest), len(latest)
    if total < _SAMPLE:
        return total, {term: sample.count(f" {term} ") for term in terms}
    first, last = database.read(texts.order_by(_c.number).limit(1))[0].number, latest[0].number
    total = _SAMPLE * (last - first + 1) // (last - latest[-1].number + 1)
    counts = {}
    for term in terms:
        if channels is None:
            wanted = {"wanted": _wanted(database, [term], every=True), "most": _COUNTED}
            count = database.read(_COUNT_FTS if database.file else _COUNT_GIN, wanted)[0][0]
        else:
            count = len(with_terms(database, Scope(channels, None), [term], True, _COUNTED))
        estimate = sample.count(f" {term} ") * total // _SAMPLE
        counts[term] = count if count < _COUNTED else max(count, estimate)
    return max(total, *counts.values(), 0), counts


def with_terms(
    database: Database, scope: Scope, terms: Sequence[str], every: bool, limit: int
) -> dict[int, str]:
    """Return the stored terms of some texts that have any of these terms, or else `every` one."""
    found = select(_c.number, _c.terms).where(
        _is_early(scope), among(scope.channels, similar_texts)
    )
    wanted = _wanted(database, terms, every)
    if database.file:
        found = found.join_from(_FTS, similar_texts, _c.number == _FTS.c.rowid + 0)
        found = found.where(literal_column(_FTS.name).match(wanted))
    else:
        has = _GIN.contains(wanted) if every else _GIN.overlap(wanted)
        found = select(found.where(has).cte().prefix_with("MATERIALIZED"))
    return {row.number: row.terms for row in database.read(found.limit(limit))}


def with_vectors(database: Database, numbers: Collection[int], encoder: str) -> Sequence[AnyRow]:
    """Return each text's number and terms, and its vector if that is from this encoder."""
    vector = case((_c.encoder == encoder, _c.vector))
    return database.read(select(_c.number, _c.terms, vector).where(_c.number.in_(numbers)))


def codes(database: Database, scope: Scope, encoder: str) -> str:
    """Return an encoder's codes as one string, which is many times quicker to read than rows."""
    joined = select(func.aggregate_strings(_c.code, ""))
    joined = joined.where(_c.encoder == encoder, _is_early(scope))
    queries = [joined] if scope.channels is None else []
    for origin, keys in groupby(sorted(scope.channels or ()), key=lambda key: key.origin):
        names = [key.channel for key in keys]
        queries.append(joined.where(_c.origin == origin, _c.channel.in_(names)))
    with database.reading() as connection:
        if not database.file:  # The planner prefers the table, which is far larger than the index.
            connection.exec_driver_sql("SET LOCAL enable_seqscan = off")
            connection.exec_driver_sql("SET LOCAL enable_bitmapscan = off")
        return "".join(connection.scalar(query) or "" for query in queries)


def count_unencoded(database: Database, encoder: str) -> int:
    count = select(func.count()).select_from(similar_texts)
    return sum(database.read(count.where(each))[0][0] for each in _other_than(encoder))


def unencoded(database: Database, encoder: str, limit: int) -> dict[int, str]:
    """Return the newest texts that have no vector, or a vector from another encoder."""
    newest = select(_c.number, _c.text).order_by(_c.encoder.desc(), _c.number.desc()).limit(limit)
    rows = [row for each in _other_than(encoder) for row in database.read(newest.where(each))]
    return {row.number: row.text for row in rows[:limit]}


def write_vectors(
    database: Database, encoder: str, encoded: Mapping[int, tuple[str, str, bytes]]
) -> int:
    """Take a text, a code and a vector by number. Store those whose text is still the same."""
    count = 0
    with database.writing() as connection:
        for number, (original, code, vector) in encoded.items():
            # Waiting for a locked row could deadlock with the commit that is deleting it.
            same = select(_c.number).filter_by(number=number, text=original)
            same = same.with_for_update(skip_locked=True).correlate(None)
            store = update(similar_texts).values(encoder=encoder, code=code, vector=vector)
            count += connection.execute(store.where(_c.number == same.scalar_subquery())).rowcount
    return count


def _other_than(encoder: str) -> list[ColumnElement[bool]]:
    """Unlike `!=`, these two conditions can use the index."""
    return [_c.encoder < encoder, _c.encoder > encoder]


def _is_early(scope: Scope) -> ColumnElement[bool]:
    """Adding 0 stops the planner from choosing an index of numbers over a better one."""
    return true() if scope.before is None else _c.number + 0 < scope.before


def _wanted(database: Database, terms: Sequence[str], every: bool) -> str | list[str]:
    """Return the terms as the word index takes them. In quotes, none is an operator of FTS5."""
    quoted = (" AND " if every else " OR ").join(f'"{term}"' for term in terms)
    return quoted if database.file else list(terms)
