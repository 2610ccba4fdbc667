"""What every table of the configuration shares."""

import os
import re
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError

from unbraid.core.errors import InputError


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


def like(pattern: str, complaint: str) -> AfterValidator:
    def check(value: str) -> str:
        if not re.fullmatch(pattern, value):
            raise ValueError(f"{value!r} {complaint}")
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
    """The first fault, by its place in the file. Never the value, which may be a secret."""
    faults = error.errors()
    fault = next((each for each in faults if each["type"] == "extra_forbidden"), faults[0])
    place = "".join(f"[{p + 1}]" if isinstance(p, int) else f".{p}" for p in fault["loc"])
    reasons = {"extra_forbidden": "unknown key", "missing": "this key is required"}
    reason = reasons.get(fault["type"], fault["msg"].removeprefix("Value error, "))
    if fault["type"] == "list_type" and len(fault["loc"]) == 1:
        reason = f"write this table as [[{fault['loc'][0]}]], with two brackets"
    return f"{place.lstrip('.')}: {reason}" if place else reason
