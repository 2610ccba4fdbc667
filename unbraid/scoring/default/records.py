"""Makes NumPy's records behave in plain Python as they do in compiled code."""

from typing import Any

import numpy as np


class _Record(np.void):  # type: ignore[misc]
    """A record whose fields are attributes. They are Python numbers, so a byte cannot overflow."""

    def __getattribute__(self, name: str) -> Any:
        value = self[name]
        return with_attributes(value) if isinstance(value, np.ndarray) else value.item()

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value


def with_attributes(value: Any) -> Any:
    """Convert an array of records, or their dtype. Any other value is returned as it is."""
    if isinstance(value, np.ndarray) and value.dtype.names:
        return value.view(with_attributes(value.dtype))
    return np.dtype((_Record, value)) if isinstance(value, np.dtype) and value.names else value
