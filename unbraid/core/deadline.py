"""How long a message may wait for its final link."""

from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Self

from unbraid.core.errors import InputError

MAX_LOOKAHEAD = 100


@dataclass(frozen=True, slots=True)
class Deadline:
    """A message falls due after `lookahead` (ω) more messages or `max_wait` seconds."""

    lookahead: int
    max_wait: float
    #: If false, links are settled in order of arrival: the DiHRL paper's left-to-right decoding.
    easy_first: bool = True
    #: How many waiting messages an LLM reviews and settles together, in left-to-right decoding.
    stretch: int = 1

    def __post_init__(self) -> None:
        if not (isinstance(self.lookahead, Integral) and 0 <= self.lookahead <= MAX_LOOKAHEAD):
            raise InputError(f"lookahead must be from 0 to {MAX_LOOKAHEAD}, not {self.lookahead!r}")
        if not (isinstance(self.max_wait, Real) and self.max_wait >= 0):
            raise InputError(f"max_wait must be 0 seconds or more, not {self.max_wait!r}")

    def override(self, lookahead: int | None, max_wait: float | None) -> Self:
        """Return a copy in which the values that the user has set replace the model's."""
        return replace(
            self,
            lookahead=self.lookahead if lookahead is None else lookahead,
            max_wait=self.max_wait if max_wait is None else max_wait,
        )
