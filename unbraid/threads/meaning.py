"""Compares texts by meaning. This module needs the `semantic` extra.

Each text has a vector of one byte a dimension, and a code of one bit a dimension. A query scans all
the codes, and then compares its vector with those of the nearest few hundred.
"""

import faiss
import numpy as np

from unbraid.core.buffer import Array
from unbraid.scoring.hub import SENTENCES
from unbraid.scoring.local.sentences import SentenceEncoder

#: A code is its message's number in this many digits, and then its bits, six to an ASCII character.
#: Both databases can join such text, and Hamming distances come from it with no decoding.
_DIGITS = 12
#: The encoder's vectors all point much the same way, so a code's bits are taken around the mean
#: of these. A change to them changes the codes, and so needs a new ENCODER in similar.py.
_TYPICAL = (
    "how do I install this program?",
    "I get an error when I run my code",
    "does anyone know a good book or tutorial?",
    "hi everyone, I need some help",
    "thanks, that works now",
    "when is the next meeting?",
    "why is my website not loading",
    "what is the difference between these two?",
    "can someone look at my project and tell me what is wrong",
    "yes I tried that but nothing happens",
    "is there a better way to do it",
    "¿cómo puedo cambiar la contraseña?",
    "alguém sabe onde fica o arquivo?",
    "почему это не работает?",
    "wie kann ich das Problem lösen?",
    "这个怎么用?",
)


class Meanings:
    """Making one loads the encoder, and downloads it the first time."""

    def __init__(self) -> None:
        self.encode = SentenceEncoder(SENTENCES).encode
        self._centre = self.encode(_TYPICAL).mean(axis=0)

    def pack(self, number: int, vector: Array) -> tuple[str, bytes]:
        """Return the code and the bytes to store for a message's vector."""
        code = f"{number:0{_DIGITS}}{self._bits(vector).tobytes().decode()}"
        small = np.rint(vector * (127 / np.abs(vector).max())).astype(np.int8)
        return code, small.tobytes()

    def nearest(self, vector: Array, codes: str, count: int) -> list[int]:
        """Return the numbers of the joined codes that are nearest to the vector."""
        wanted = self._bits(vector)
        rows = np.frombuffer(codes.encode(), np.uint8).reshape(-1, _DIGITS + wanted.size)
        bits = np.ascontiguousarray(rows[:, _DIGITS:])
        _, places = faiss.knn_hamming(wanted, bits, min(count, len(rows)))
        return [int(row[:_DIGITS].tobytes()) for row in rows[places[0]]]

    def cosine(self, vector: Array, stored: bytes) -> float:
        other = np.frombuffer(stored, np.int8).astype(np.float32)
        return float(other @ vector / (other @ other) ** 0.5)

    def _bits(self, vector: Array) -> Array:
        return (
            np.packbits((vector > self._centre).reshape(-1, 6), bitorder="little", axis=1).T | 0x40
        )
