"""Finds the stored messages that ask the same as a text, by their words and by their meaning."""

import math
import threading
from collections.abc import Collection
from functools import partial
from importlib.util import find_spec
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple

from unbraid.core.errors import InputError
from unbraid.core.message import ChannelKey
from unbraid.questions.search_text import clean
from unbraid.questions.terms import terms_of
from unbraid.storage import similar
from unbraid.storage.database import Database

if TYPE_CHECKING:
    from unbraid.threads.meaning import Meanings

#: This is stored with each vector. It must change whenever the model, its revision or the packing
#: does, and the texts are then encoded again.
ENCODER = "granite-107m/1"
#: A query is cut after this many characters, and only its first MAX_TERMS terms count as words.
MAX_CHARACTERS, MAX_TERMS = 500, 24

_EXTRA = ("huggingface_hub", "tokenizers", "usearch")
_BATCH = 16
#: So many candidates come from the word index and from the codes, unless the limit is higher.
_BY_WORDS, _BY_MEANING = 100, 500
#: With the encoder, a score is the cosine plus this share of the score by words.
_WORDS_SHARE = 0.1
#: A text with no vector yet is given the cosine that is usual for its score by words.
_BASE_COSINE, _COSINE_PER_WORDS = 0.65, 0.3
#: These are the least scores of a match, and of a close one, by words and with the encoder.
_MATCH_BY_WORDS, _CLOSE_BY_WORDS = 0.15, 0.9
_MATCH, _CLOSE = 0.7, 0.93
#: A query with fewer terms says too little for any match to be close.
_CLOSE_TERMS = 3
#: Rarity weighs down such words in any language, but only once there are many texts.
_STOP_WORDS = frozenset(
    terms_of(
        "a an the i me my you your we it its is are am was be do does did how what why when where "
        "which who can could should would will to of in on at for with from and or that this there "
        "any anyone someone have has get so if s t hi hey hello please"
    )
)


class Match(NamedTuple):
    number: int
    #: Higher is better. Only the scores of one query can be compared.
    score: float
    #: Whether it is so like the query that a bot may offer it without being asked.
    is_close: bool


class SimilarFinder:
    """`encoder` is "auto", to use it if it is installed, or "none". Threads may share a finder."""

    def __init__(self, database: Database, encoder: str) -> None:
        if encoder not in ("auto", "none"):
            raise InputError(f"the encoder must be 'auto' or 'none', not {encoder!r:.60}")
        self.has_encoder = encoder == "auto" and all(map(find_spec, _EXTRA))
        self._database = database
        self._meanings: Meanings | None = None
        self._loading = threading.Lock()

    def find(
        self,
        text: str,
        channels: Collection[ChannelKey] | None,
        limit: int,
        before: int | None = None,
    ) -> list[Match]:
        """Return the best matches first. `before` keeps only messages with lower numbers."""
        if not text.strip():
            raise InputError("give the text of a question to look for")
        text, scope = clean(text)[:MAX_CHARACTERS], similar.Scope(channels, before)
        if not (terms := terms_of(text)):
            return []
        terms = [term for term in terms if term not in _STOP_WORDS][:MAX_TERMS]
        weights, numbers = self._by_words(terms, scope, max(limit, _BY_WORDS))
        cosine = None
        if self.has_encoder and (codes := similar.codes(self._database, scope, ENCODER)):
            meanings = self._load()
            vector = meanings.encode([text])[0]
            numbers += meanings.nearest(vector, codes, max(limit, _BY_MEANING))
            cosine = partial(meanings.cosine, vector)

        matches, is_specific = [], len(terms) >= _CLOSE_TERMS
        for number, words, stored in similar.candidates(self._database, numbers, weights, ENCODER):
            if cosine and stored:
                score = cosine(stored) + _WORDS_SHARE * words
                is_match, is_close = score >= _MATCH, score >= _CLOSE
            else:
                score = _BASE_COSINE + _COSINE_PER_WORDS * words if cosine else words
                is_match, is_close = words >= _MATCH_BY_WORDS, words >= _CLOSE_BY_WORDS
            if is_match:
                matches.append(Match(number, score, is_close and is_specific))
        return sorted(matches, key=lambda each: (each.score, each.number), reverse=True)[:limit]

    def unindexed(self) -> int:
        """Return how many texts wait for a vector. Without an encoder, none does."""
        return similar.count_unencoded(self._database, ENCODER) if self.has_encoder else 0

    def index_some(self) -> int:
        """Encode a few of the newest texts that have no vector, and return how many were stored."""
        if not self.has_encoder:
            return 0
        meanings = self._load()  # Loading even when idle spares a daemon's first query the wait.
        if not (texts := similar.unencoded(self._database, ENCODER, _BATCH)):
            return 0
        vectors = meanings.encode(list(texts.values()))
        encoded = {
            number: (text, *meanings.pack(number, vector))
            for (number, text), vector in zip(texts.items(), vectors, strict=True)
        }
        return similar.write_vectors(self._database, ENCODER, encoded)

    def _by_words(
        self, terms: list[str], scope: similar.Scope, limit: int
    ) -> tuple[dict[str, float], list[int]]:
        """Return the terms' weights, which add up to 1, and the best texts by words."""
        total, counts = similar.count_terms(self._database, terms)
        # This is BM25's inverse document frequency. The power favours the rarest terms still more.
        rarity = {term: math.log((total + 2) / (counts[term] + 0.5)) ** 1.5 for term in terms}
        known = sorted(filter(counts.get, terms), key=counts.__getitem__)
        weights = {term: rarity[term] / sum(rarity.values()) for term in known}
        if not known:
            return weights, []
        # Only the rarest terms fetch rows, so that their number is bounded. All terms rank them.
        fitting = sum(rows <= similar.MAX_RANKED for rows in accumulate(counts[t] for t in known))
        rarest = known[: max(fitting, 1)]
        return weights, similar.best_by_words(self._database, scope, rarest, weights, limit)

    def _load(self) -> "Meanings":
        with self._loading:
            if self._meanings is None:
                from unbraid.threads.meaning import Meanings

                self._meanings = Meanings()
            return self._meanings
