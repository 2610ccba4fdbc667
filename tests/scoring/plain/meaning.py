"""A message's word vectors and dialogue acts."""

from itertools import groupby

import numpy as np

from unbraid.scoring.default.meaning import key_of
from unbraid.scoring.default.scales import names
from unbraid.scoring.default.traits import ACTS, TRAITS
from unbraid.scoring.default.words import IDF_SIZE, id_of


def summary(text, lexicon, kind_of):
    """The mean, first, last and topic vectors of a text in lower case."""
    table = dict(zip(lexicon["keys"].tolist(), lexicon["vectors"].astype(float), strict=True))
    found = list(_known_words(text, table, kind_of))
    if not found:
        return np.zeros((4, 64))
    vectors = np.array([vector for _, vector in found])
    rarities = np.array([lexicon["idf"][id_of(word) % IDF_SIZE] / 255 for word, _ in found])
    return np.array([*map(unit, (vectors.sum(0), vectors[0], vectors[-1], rarities**2 @ vectors))])


def _known_words(text, table, kind_of):
    def longest_known(word, shortest):
        prefixes = (word[:length] for length in range(len(word), shortest - 1, -1))
        return next((prefix for prefix in prefixes if key_of(prefix) in table), "")

    for kind, run in groupby(text, kind_of):
        run = "".join(run)
        if kind == "letter" and (prefix := longest_known(run[:12], min(len(run), 3))):
            yield run, table[key_of(prefix)]
        while kind == "unspaced" and run:
            if word := longest_known(run[:4], 1):
                yield word, table[key_of(word)]
            run = run[len(word) or 1 :]


def unit(vector):
    return vector / (np.linalg.norm(vector) or 1)


def acts(traits, vectors, lexicon):
    """Return the acts, given a row's traits. The network reads none of the acts among them."""
    before = np.where(np.isin(names(TRAITS), ACTS), 0, traits)
    sums = before @ lexicon["child"] + (4 + 4 * vectors[:3].ravel()) @ lexicon["fixed"]
    scores = (sums + lexicon["first_bias"]).clip(0) @ lexicon["output"] + lexicon["output_bias"]
    return dict(zip(ACTS, np.sqrt(1 / (1 + np.exp(-scores))), strict=True))


def closeness(one, other):
    return max(one.meaning @ other.meaning, 0) / 127**2


def closeness_of(some, others):
    """Return the cosine of the summed meanings of two groups of lines."""
    one, other = (sum((line.meaning for line in each), np.zeros(64)) for each in (some, others))
    return max(unit(one) @ unit(other), 0)
