"""Applies settings that are given on the command line as KEY=VALUE."""

import json
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import Any, TypeVar, get_origin

from pydantic import ValidationError

from unbraid.config.table import Table, explain
from unbraid.core.errors import InputError

TableT = TypeVar("TableT", bound=Table)


def with_changes(
    kind: type[TableT], preset: Mapping[str, Any], changes: Sequence[str], flag: str = "--set"
) -> TableT:
    """Return the preset with the changes applied. A list is written a,b, and may be empty."""
    values = dict(preset)
    for change in changes:
        key, equals, value = (part.strip() for part in change.partition("="))
        key = key.lower().replace("-", "_")
        if not equals:
            raise InputError(f"{flag} takes KEY=VALUE, not {json.dumps(change)}")
        if key not in kind.model_fields:
            keys = get_close_matches(key, kind.model_fields, 1) or kind.model_fields
            raise InputError(f"{flag} {key}: unknown key; try {', '.join(keys)}")
        is_list = get_origin(kind.model_fields[key].annotation) is tuple
        values[key] = value.replace(",", " ").split() if is_list else value
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        raise InputError(f"{flag} {explain(error)}") from None
