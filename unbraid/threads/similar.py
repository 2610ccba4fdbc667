"""Finds the stored messages that ask the same as a text, by their words and by their meaning."""

import heapq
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

_EXTRA = ("huggingface_hub", "tokenizers", "faiss")
_BATCH = 16
#: So many candidates come from the word index and from the codes, unless the limit is higher.
_BY_WORDS, _BY_MEANING = 100, 500
#: One look-up in the word index fetches at most so many texts, and requires so many terms.
_FETCHED, _TOGETHER = 2000, 4
#: These are BM25's b, and the usual number of characters in a text's terms.
_LENGTH_PENALTY, _USUAL_LENGTH = 0.3, 150
#: With the encoder, a score is the cosine plus this share of the score by words.
_WORDS_SHARE = 0.1
#: A text with no vector yet is given the score that is usual for its score by words.
_USUAL_BASE, _USUAL_SLOPE = 0.65, 0.3
#: With the encoder, these are the least scores of a match, of a close one, and of a close one that
#: is close by words too. The last is lower because replies dilute the vector of an exact repeat.
_MATCH, _CLOSE, _CLOSE_WITH_WORDS = 0.71, 0.92, 0.88
#: By words, a match needs this score. A close one has this share of the weight in its opening.
_MATCH_BY_WORDS, _CLOSE_BY_WORDS = 0.2, 0.8
#: A query with fewer terms says too little for any match to be close.
_CLOSE_TERMS = 3
#: Rarity weighs down such words in any language, but only once there are many texts.
_STOP_WORDS = frozenset(
    terms_of(
        "a an the i me my you your we it its is are am was be do does did how what why when where "
        "which who can could should would will to of in on at for with from and or that this there "
        "any anyone someone have has get so if s t m hi hey hello please "
        "anybody everyone guys here help need question thanks"
    )
)


class Match(NamedTuple):
    number: int
    #: Higher is better. Only the scores of one query can be compared.
    score: float
    #: Whether it is so like the query that a bot may offer it without being asked.
    is_close: bool


class _Words(NamedTuple):
    """Compares a query's terms with a text's stored terms."""

    #: Each term's share of the query's weight. The keys have a space on each side, as stored.
    weights: dict[str, float]

    def score(self, stored: str) -> float:
        """This is BM25 with each term counted once: their weights, less for a long text."""
        length = len(stored) / _USUAL_LENGTH
        return sum(self._shared(stored)) / (1 - _LENGTH_PENALTY + _LENGTH_PENALTY * length)

    def is_match(self, stored: str) -> bool:
        """One shared term is chance, unless the query has only one or two."""
        is_enough = len(self._shared(stored)) > 1 or len(self.weights) <= 2
        return is_enough and self.score(stored) >= _MATCH_BY_WORDS

    def is_close(self, stored: str) -> bool:
        """Look only at the opening of the text, which is the question and not its replies."""
        opening = stored.split()[: 3 * len(self.weights)]
        return sum(self._shared(f" {' '.join(opening)} ")) >= _CLOSE_BY_WORDS

    def _shared(self, stored: str) -> list[float]:
        return [weight for term, weight in self.weights.items() if term in stored]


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
        visible: Collection[ChannelKey] | None = None,
    ) -> list[Match]:
        """Return the best matches first. `before` keeps only messages with lower numbers.

        A word's weight depends on how many texts have it, so scores would reveal the words of
        other channels. To prevent that, give the `visible` channels, and only those are counted.
        """
        if not text.strip():
            raise InputError("give the text of a question to look for")
        text, scope = clean(text)[:MAX_CHARACTERS], similar.Scope(channels, before)
        if not (terms := terms_of(text)):
            return []
        terms = [term for term in terms if term not in _STOP_WORDS][:MAX_TERMS]
        words, texts = self._by_words(terms, scope, max(limit, _BY_WORDS), visible)
        if self.has_encoder and (codes := similar.codes(self._database, scope, ENCODER)):
            matches = self._with_meaning(text, codes, words, texts, max(limit, _BY_MEANING))
        else:
            matches = [
                Match(number, words.score(stored), words.is_close(stored))
                for number, stored in texts.items()
                if words.is_match(stored)
            ]
        best = heapq.nlargest(limit, matches, key=lambda each: (each.score, each.number))
        return best if len(terms) >= _CLOSE_TERMS else [m._replace(is_close=False) for m in best]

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
        self,
        terms: list[str],
        scope: similar.Scope,
        limit: int,
        visible: Collection[ChannelKey] | None,
    ) -> tuple[_Words, dict[int, str]]:
        """Weigh the terms, and return the stored terms of the best texts, by number."""
        total, counts = similar.count_terms(self._database, terms, visible)
        # This is BM25's inverse document frequency. The power favours the rarest terms still more.
        rarity = {term: math.log((total + 2) / (counts[term] + 0.5)) ** 1.5 for term in terms}
        known = sorted(filter(counts.get, terms), key=counts.__getitem__)
        words = _Words({f" {term} ": rarity[term] / sum(rarity.values()) for term in terms})

        # A text is fetched if it has any rare term. Common terms would fetch too many that way, so
        # a text must have the few rarest of them together, and fewer only if few texts do.
        fetch = partial(similar.with_terms, self._database, scope, limit=_FETCHED)
        fitting = sum(rows <= _FETCHED for rows in accumulate(counts[term] for term in known))
        rare, common = known[:fitting], known[fitting:][:_TOGETHER]
        texts = fetch(rare, every=False) if rare else {}
        while common:
            texts |= (found := fetch(common, every=True))
            common = common[:-1] if len(found) < limit else []
        best = heapq.nlargest(limit, texts, key=lambda number: (words.score(texts[number]), number))
        return words, {number: texts[number] for number in best}

    def _with_meaning(
        self, text: str, codes: str, words: _Words, by_words: Collection[int], count: int
    ) -> list[Match]:
        meanings = self._load()
        vector = meanings.encode([text])[0]
        numbers = {*by_words, *meanings.nearest(vector, codes, count)}
        matches = []
        for number, stored, packed in similar.with_vectors(self._database, numbers, ENCODER):
            if packed:
                score = meanings.cosine(vector, packed) + _WORDS_SHARE * words.score(stored)
                is_close = score >= (_CLOSE_WITH_WORDS if words.is_close(stored) else _CLOSE)
                if score >= _MATCH:
                    matches.append(Match(number, score, is_close))
            elif words.is_match(stored):
                score = _USUAL_BASE + _USUAL_SLOPE * words.score(stored)
                matches.append(Match(number, score, words.is_close(stored)))
        return matches

    def _load(self) -> "Meanings":
        with self._loading:
            if self._meanings is None:
                from unbraid.threads.meaning import Meanings

                self._meanings = Meanings()
            return self._meanings
