"""Unbraid untangles live chat into threads.

These names and those in `unbraid.plugins` are the public interface. Other modules are private.
"""

from typing import TYPE_CHECKING

from unbraid.core.errors import InputError
from unbraid.core.message import Assignment, Message

if TYPE_CHECKING:
    from unbraid.library import Disentangler, disentangle

__all__ = ["Assignment", "Disentangler", "InputError", "Message", "disentangle"]


def __getattr__(name: str) -> object:
    # The import is delayed so that commands which score nothing do not wait for Numba to load.
    if name in ("Disentangler", "disentangle"):
        from unbraid import library

        return getattr(library, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
