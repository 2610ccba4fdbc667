"""The index of what was asked: a text, its terms and its vector, under a message's number.

All three are in one row, so one DELETE erases them. Migration 0007 builds the word index, which is
FTS5 on SQLite and GIN on PostgreSQL. It only finds rows, and the same SQL ranks them on both.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import (
    ColumnElement,
    Connection,
    Double,
    Text,
    bindparam,
    case,
    column,
    delete,
    func,
    literal,
    literal_column,
    select,
    table,
    true,
    tuple_,
    update,
)
from sqlalchemy.dialects.postgresql import ARRAY

from unbraid.core.message import ChannelKey
from unbraid.questions.terms import terms_of
from unbraid.storage import bulk
from unbraid.storage.database import AnyRow, Database
from unbraid.storage.tables import similar_texts

#: A query ranks at most this many rows by their words.
MAX_RANKED = 8000
#: A term is common if it is in at least _COMMON of the latest _SAMPLE texts.
_SAMPLE, _COMMON = 1000, 10
#: These are BM25's b, and the usual number of characters in a text's terms.
_LENGTH_PENALTY, _USUAL_LENGTH = 0.3, 150
_PAGE = 1000
_c = similar_texts.c
_STORED = select(_c.number, _c.text).where(_c.number.in_(bindparam("numbers")))
_FTS = table("similar_search", column("rowid"))


class Scope(NamedTuple):
    """The rows that a query may find. None sets no limit."""

    channels: Collection[ChannelKey] | None
    before: int | None

    def condition(self) -> ColumnElement[bool]:
        # Adding 0 stops the planner from choosing the primary key over a better index.
        early = true() if self.before is None else _c.number + 0 < self.before
        if self.channels is None:
            return early
        names = {key.channel for key in self.channels}  # This is quicker to test than the pairs.
        return early & _c.channel.in_(names) & tuple_(_c.origin, _c.channel).in_(self.channels)


def write_texts(connection: Connection, key: ChannelKey, texts: Mapping[int, str | None]) -> None:
    """Make these the texts of a channel's messages, by number. A changed text loses its vector."""
    numbers = list(texts)
    for start in range(0, len(numbers), _PAGE):
        page = numbers[start : start + _PAGE]
        old = {row.number: row.text for row in connection.execute(_STORED, {"numbers": page})}
        changed = [number for number in page if texts[number] != old.get(number)]
        if stale := [number for number in changed if number in old]:
            connection.execute(delete(similar_texts).where(_c.number.in_(stale)))
        rows = [
            (number, *key, f" {' '.join(terms_of(text))} ", text)
            for number in changed
            if (text := texts[number])
        ]
        names = ("number", "origin", "channel", "terms", "text")
        bulk.insert_new(connection, similar_texts, names, rows)


def purge(database: Database) -> None:
    """Clear removed text from the index's files. On SQLite, a checkpoint must follow."""
    if database.file:
        database.maintain("INSERT INTO similar_search (similar_search) VALUES ('optimize')")
    else:
        database.maintain("VACUUM (ANALYZE, INDEX_CLEANUP ON) similar_texts")


def count_terms(database: Database, terms: Sequence[str]) -> tuple[int, dict[str, int]]:
    """Return how many texts there are, and how many have each term.

    The count of a common term is estimated from the latest texts, since counting it would be slow.
    """
    latest = select(_c.terms).order_by(_c.number.desc()).limit(_SAMPLE)
    sample = "".join(row.terms for row in database.read(latest))
    total = database.read(select(func.count()).select_from(similar_texts))[0][0]
    counts = {term: sample.count(f" {term} ") for term in terms}
    if total <= _SAMPLE:
        return total, counts
    rare = [term for term in terms if counts[term] < _COMMON]
    counts = {term: count * total // _SAMPLE for term, count in counts.items()}
    source = _FTS if database.file else similar_texts
    for term in rare:
        having = select(literal(1)).select_from(source).where(_matches(database, [term]))
        counts[term] = database.read(select(func.count()).select_from(having.subquery()))[0][0]
    return total, counts


def best_by_words(
    database: Database, scope: Scope, terms: Sequence[str], weights: Mapping[str, float], limit: int
) -> list[int]:
    """Take the latest MAX_RANKED texts that have one of the terms, and rank them by `weights`."""
    found = select(_c.number, _c.terms).where(_matches(database, terms), scope.condition())
    if database.file:
        found = found.join_from(_FTS, similar_texts, _c.number == _FTS.c.rowid + 0)
    newest = (_FTS.c.rowid if database.file else _c.number + 0).desc()
    rows = found.order_by(newest).limit(MAX_RANKED).subquery()
    order = _word_score(database, rows.c.terms, weights).desc(), rows.c.number.desc()
    return [
        row.number for row in database.read(select(rows.c.number).order_by(*order).limit(limit))
    ]


def candidates(
    database: Database, numbers: Collection[int], weights: Mapping[str, float], encoder: str | None
) -> Sequence[AnyRow]:
    """Return each text's `number`, its score by `words`, and its `vector` from this encoder."""
    words = _word_score(database, _c.terms, weights).label("words")
    vector = case((_c.encoder == encoder, _c.vector)).label("vector")
    return database.read(select(_c.number, words, vector).where(_c.number.in_(numbers)))


def codes(database: Database, scope: Scope, encoder: str) -> str:
    """Return an encoder's codes as one string, which is many times quicker to read than rows."""
    joined = select(func.aggregate_strings(_c.code, ""))
    return database.read(joined.where(_c.encoder == encoder, scope.condition()))[0][0] or ""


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
        for number, (text, code, vector) in encoded.items():
            # Waiting for a locked row could deadlock with the commit that is deleting it.
            same = select(_c.number).filter_by(number=number, text=text)
            same = same.with_for_update(skip_locked=True).correlate(None)
            store = update(similar_texts).values(encoder=encoder, code=code, vector=vector)
            count += connection.execute(store.where(_c.number == same.scalar_subquery())).rowcount
    return count


def _other_than(encoder: str) -> list[ColumnElement[bool]]:
    """Unlike `!=`, these two conditions can use the index."""
    return [_c.encoder < encoder, _c.encoder > encoder]


def _matches(database: Database, terms: Sequence[str]) -> ColumnElement[bool]:
    """Match the rows of the word index that have any of the terms."""
    if database.file:
        return literal_column(_FTS.name).match(" OR ".join(f'"{term}"' for term in terms))
    indexed = literal_column("string_to_array(trim(terms), ' ')", ARRAY(Text))
    return indexed.overlap(list(terms))


def _word_score(
    database: Database, terms: ColumnElement[str], weights: Mapping[str, float]
) -> ColumnElement[float]:
    """This is BM25 with each term counted once: the sum of their weights, less for a long text."""
    position = func.instr if database.file else func.strpos
    score: ColumnElement[float] = literal(0.0, Double)
    for term, weight in weights.items():
        score += case((position(terms, f" {term} ") > 0, weight), else_=0.0)
    return score / (1 - _LENGTH_PENALTY + _LENGTH_PENALTY / _USUAL_LENGTH * func.length(terms))
