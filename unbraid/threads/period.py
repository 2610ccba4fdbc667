"""The periods into which statistics are split."""

from datetime import UTC, datetime, timedelta
from enum import StrEnum

from unbraid.core.errors import InputError

#: A log with no date starts at this time.
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def check_order(since: datetime | None, until: datetime | None) -> None:
    if since and until and since >= until:
        raise InputError("`since` must be before `until`")


class Period(StrEnum):
    ALL = "all"
    YEAR = "year"
    MONTH = "month"
    WEEK = "week"
    DAY = "day"

    def around(self, first: datetime, last: datetime) -> tuple[datetime, datetime]:
        """Return the start and end of the period that has the hour `first`. ALL ends at `last`."""
        day = first.replace(hour=0)
        match self:
            case Period.ALL:
                return first, last
            case Period.YEAR:
                return (start := day.replace(month=1, day=1)), start.replace(year=start.year + 1)
            case Period.MONTH:
                return (start := day.replace(day=1)), (start + timedelta(days=31)).replace(day=1)
            case Period.WEEK:  # A week starts on Monday.
                return (start := day - timedelta(days=day.weekday())), start + timedelta(days=7)
        return day, day + timedelta(days=1)
