"""The forms in which `replay` and `export` print assignments, and their registry."""

from collections.abc import Callable, Iterable
from typing import TextIO

from unbraid.core.message import Assignment
from unbraid.registry import Registry

#: An output is a function that takes assignments one by one, and writes them to a stream.
OUTPUTS = Registry[Callable[[Iterable[Assignment], TextIO], None]](__name__)
