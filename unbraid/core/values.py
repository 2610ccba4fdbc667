"""Turns the values that data frames hold into Python's own, without importing their libraries."""

import math
import sys
from datetime import datetime
from decimal import Decimal
from typing import Any
from uuid import UUID

_PLAIN = frozenset({str, int, bool, datetime, type(None)})


def plain_value(value: Any) -> Any:
    """Return None for NaN, NaT and NA, 17 for 17.0, and times to the microsecond."""
    if type(value) in _PLAIN:
        return value
    if (numpy := sys.modules.get("numpy")) and isinstance(value, numpy.generic):
        # A datetime64 in nanoseconds would otherwise become an integer.
        value = (value.astype("M8[us]") if isinstance(value, numpy.datetime64) else value).item()
    if isinstance(value, float):
        return None if math.isnan(value) else int(value) if value.is_integer() else value
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, datetime) and 1 <= value.year <= 9999:
        return datetime.combine(value.date(), value.timetz())  # Only a plain one can be stored.
    if isinstance(value, Decimal):
        if value.is_nan():
            return None
        is_whole = value.is_finite() and value.adjusted() < 100 and value == int(value)
        return int(value) if is_whole else value
    return str(value) if isinstance(value, UUID) else value
