"""The base class, validators and error wording that all settings tables share."""

import os
import re
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError

from unbraid.core.errors import InputError


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


def like(pattern: str, reason: str) -> AfterValidator:
    def check(value: str) -> str:
        if not re.fullmatch(pattern, value):
            raise ValueError(f"{value!r} {reason}")
        return value

    return AfterValidator(check)


HOST = r"(?:[\w-]{1,63}\.)*[\w-]{1,63}\.?"
IPV6 = r"[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:.]*"
Host = Annotated[str, like(f"{HOST}|{IPV6}", "is not a host")]


def secret(variable: str) -> str:
    """Settings hold only the name of a secret's variable, so no dump of them can leak it."""
    if value := os.environ.get(variable):
        return value
    raise InputError(f"the environment variable {variable} is not set")


def explain(error: ValidationError) -> str:
    """Describe the first error and its key. The input is left out, since it may be a secret."""
    errors = error.errors()
    first = next((each for each in errors if each["type"] == "extra_forbidden"), errors[0])
    place = "".join(f"[{p + 1}]" if isinstance(p, int) else f".{p}" for p in first["loc"])
    reasons = {"extra_forbidden": "unknown key", "missing": "this key is required"}
    reason = reasons.get(first["type"], first["msg"].removeprefix("Value error, "))
    if first["type"] == "list_type" and len(first["loc"]) == 1:
        reason = f"write this table as [[{first['loc'][0]}]], with two brackets"
    return f"{place.lstrip('.')}: {reason}" if place else reason
