"""The tools' arguments, with the limits and the descriptions that an assistant is shown."""

from datetime import datetime
from typing import Annotated

from pydantic import Field

from unbraid.core.errors import InputError
from unbraid.core.message import MAX_NAME, as_utc
from unbraid.storage.search import MAX_CHARACTERS, MAX_WORDS
from unbraid.threads import similar
from unbraid.threads.period import EPOCH, check_order

MAX_LIMIT = 100
_MAX_NUMBER, _MAX_QUESTION = 2**53, 4000
_TIME = "a date or time such as 2026-03-01 or 2026-03-01T09:30, which is UTC unless it has a zone"

Channel = Annotated[
    str | None,
    Field(max_length=MAX_NAME, description="A channel's name or title. Leave it out for all."),
]
NamePart = Annotated[
    str | None, Field(max_length=MAX_NAME, description="Part of a channel's name or title.")
]
Words = Annotated[
    str,
    Field(max_length=MAX_CHARACTERS, description=f"Up to {MAX_WORDS} words, with no operators."),
]
Question = Annotated[
    str,
    Field(
        max_length=_MAX_QUESTION,
        description=f"A question, of which the first {similar.MAX_CHARACTERS} characters count.",
    ),
]
Number = Annotated[int, Field(ge=1, le=_MAX_NUMBER, description="A `number` from another result.")]
Limit = Annotated[int, Field(ge=1, le=MAX_LIMIT, description="The most results to return.")]
Next = Annotated[
    int | None, Field(ge=0, le=_MAX_NUMBER, description="The `next` of the previous result.")
]
Since = Annotated[str | None, Field(description=f"The start of the period: {_TIME}.")]
Until = Annotated[str | None, Field(description="The end of the period, which is not part of it.")]


def period(since: str | None, until: str | None) -> tuple[datetime | None, datetime | None]:
    start, end = _time("since", since), _time("until", until)
    check_order(start, end)
    return start and max(start, EPOCH), end


def _time(name: str, text: str | None) -> datetime | None:
    try:
        return as_utc(datetime.fromisoformat(text.strip())) if text else None
    except ValueError:
        raise InputError(f"`{name}` must be {_TIME}") from None
