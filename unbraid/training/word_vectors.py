"""Builds the default model's table of word vectors, by running a sentence encoder on each word."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby

import numpy as np
import torch

from unbraid.core.buffer import Array
from unbraid.scoring.default.meaning import DIMENSIONS, MAX_LETTERS, MAX_UNSPACED, key_of
from unbraid.scoring.default.words import KINDS, LETTER, MAX_CHARACTERS, UNSPACED
from unbraid.scoring.neural.encoder import PairEncoder, Tokens

#: A word that the encoder's vocabulary lacks is added if the chat uses it this many times.
_MIN_USES = 3
_BATCH = 256


def distil(encoder_name: str, texts: Iterable[str]) -> tuple[Array, Array]:
    """Return the words' sorted keys, and a vector of bytes for each."""
    encoder = PairEncoder(encoder_name, max_tokens=16).eval()
    uses = Counter(word for text in texts for word in _spaced_words(text[:MAX_CHARACTERS]))
    wanted = {*_vocabulary(encoder), *(word for word in uses if uses[word] >= _MIN_USES)}
    # Of words that share a key, the commonest comes last, and so is kept.
    by_key = {key_of(word): word for word in sorted(wanted, key=lambda word: (uses[word], word))}
    keys = sorted(by_key)
    words = [by_key[key] for key in keys]
    weights = np.sqrt([uses[word] + 0.1 for word in words])
    return np.array(keys, np.uint32), _reduced(_encoded(encoder, words), weights / weights.sum())


def _kind(character: str) -> int:
    return int(KINDS[min(ord(character), len(KINDS) - 1)])


def _spaced_words(text: str) -> list[str]:
    return ["".join(run) for kind, run in groupby(text.lower(), _kind) if kind == LETTER]


def _vocabulary(encoder: PairEncoder) -> Iterator[str]:
    """Yield the tokeniser's pieces that start a word, and those in scripts without spaces."""
    for piece in encoder.tokeniser.get_vocab():
        word = piece.removeprefix("\u2581").lower()  # SentencePiece's mark for a word's start
        kinds = set(map(_kind, word))
        if kinds == {UNSPACED} and len(word) <= MAX_UNSPACED:
            yield word
        elif kinds == {LETTER} and piece.startswith("\u2581"):
            yield word[: 2 * MAX_LETTERS]


@torch.inference_mode()
def _encoded(encoder: PairEncoder, words: list[str]) -> Array:
    """Return each word's mean token vector. Batches hold words of one length, to avoid padding."""
    ids = encoder.tokeniser(words, truncation=True, max_length=16).input_ids
    vectors = np.empty((len(words), encoder.width), np.float32)
    for length in set(map(len, ids)):
        alike = [number for number, each in enumerate(ids) if len(each) == length]
        for start in range(0, len(alike), _BATCH):
            some = alike[start : start + _BATCH]
            tokens = [Tokens(ids[number], [0] * length) for number in some]
            vectors[some] = encoder(tokens).mean(dim=1).numpy()
    return vectors


def _reduced(vectors: Array, weights: Array) -> Array:
    """Project onto the first principal components, weighted by word use, and scale to bytes."""
    centred = vectors - (weights @ vectors).astype(np.float32)
    _, axes = np.linalg.eigh((centred.T * weights.astype(np.float32)) @ centred)
    reduced = np.zeros((len(vectors), DIMENSIONS), np.float32)
    reduced[:, : len(axes)] = centred @ axes[:, ::-1][:, :DIMENSIONS]
    scaled: Array = reduced * 127 / np.quantile(abs(reduced), 0.9999)
    return scaled.round().clip(-127, 127).astype(np.int8)
