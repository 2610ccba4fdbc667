"""Statistics of a channel's questions and activity, for each period. All times are UTC."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Iterator
from datetime import UTC, datetime, timedelta
from operator import itemgetter
from statistics import median
from typing import Any, NamedTuple

from unbraid.core.message import ChannelKey, fold, iso
from unbraid.threads.period import EPOCH, Period, check_order
from unbraid.threads.queries import Threads

_MAX_HELPERS, _BUSY_HOURS = 10, 3
_FIRST, _LAST = datetime(1000, 1, 1, tzinfo=UTC), datetime(9999, 1, 1, tzinfo=UTC)


class Stats(NamedTuple):
    key: ChannelKey
    start: datetime
    end: datetime
    #: How many messages people sent in each hour of the day.
    hours: list[int]
    statuses: Counter[str]
    #: The median number of seconds until someone else first answered.
    median_wait: float | None
    #: The people whose messages are the answers to most questions, and to how many.
    helpers: list[tuple[str, int]]

    @property
    def questions(self) -> int:
        return self.statuses.total()

    @property
    def answered_share(self) -> float | None:
        """A solved question counts as answered too."""
        return self._share(self.questions - self.statuses["open"])

    @property
    def solved_share(self) -> float | None:
        return self._share(self.statuses["solved"])

    @property
    def busy_hours(self) -> list[int]:
        return [
            hour for hour, _ in (+Counter(dict(enumerate(self.hours)))).most_common(_BUSY_HOURS)
        ]

    def to_dict(self) -> dict[str, object]:
        return self.key._asdict() | {
            "start": iso(self.start),
            "end": iso(self.end),
            "messages": sum(self.hours),
            "questions": self.questions,
            **{status: self.statuses[status] for status in ("open", "answered", "solved")},
            "answered_share": self.answered_share,
            "solved_share": self.solved_share,
            "median_seconds_to_answer": self.median_wait,
            "messages_by_hour": self.hours,
            "busy_hours": self.busy_hours,
            "helpers": [{"name": name, "answers": count} for name, count in self.helpers],
        }

    def _share(self, count: int) -> float | None:
        return round(count / self.questions, 4) if self.questions else None


def stats_of(
    threads: Threads, key: ChannelKey, by: Period, since: datetime | None, until: datetime | None
) -> Iterator[Stats]:
    """Yield the periods in which anybody spoke. A question belongs to the one it was asked in."""
    check_order(since, until)
    span = (since or _FIRST).timestamp(), (until or _LAST).timestamp()
    hours, columns = threads.activity(key, *span)
    times, *outcomes = _without(threads.ignored, columns) if threads.ignored else columns
    hour = question = 0
    while hour < len(hours):
        start, end = by.around(_time(hours[hour].hour), _time(hours[-1].hour + 1))
        next_hour = bisect_left(hours, end.timestamp() / 3600, key=itemgetter(0))
        next_question = bisect_left(times, end.timestamp())
        statuses, waits, helpers = (column[question:next_question] for column in outcomes)
        known = [wait for wait in waits if wait is not None]
        by_hour = [0] * 24
        for when, messages, *_ in hours[hour:next_hour]:
            by_hour[when % 24] += messages
        yield Stats(
            key=key,
            start=max(start, _time(span[0] // 3600)),
            end=min(end, _time(-(-span[1] // 3600))),
            hours=by_hour,
            statuses=Counter(statuses),
            median_wait=median(known) if known else None,
            helpers=Counter(filter(None, helpers)).most_common(_MAX_HELPERS),
        )
        hour, question = next_hour, next_question


def _without(ignored: Collection[str], columns: list[list[Any]]) -> list[list[Any]]:
    """Leave out the ignored nicks' questions, and take those that they answered for open."""
    rows = [
        (time, "open", None, None)
        if not marked and fold(helper or "") in ignored
        else (time, status, wait, helper)
        for time, status, wait, helper, asker, marked in zip(*columns, strict=True)
        if fold(asker) not in ignored
    ]
    return [[row[column] for row in rows] for column in range(4)]


def _time(hour: float) -> datetime:
    return EPOCH + timedelta(hours=hour)
