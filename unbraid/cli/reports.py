"""`unbraid stats` and `digest` report on a period."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from unbraid.cli.options import Channels, Config, Db, Since, Until
from unbraid.cli.querying import AsJson, Row, opened, print_rows
from unbraid.cli.terminal import say
from unbraid.core.message import ChannelKey
from unbraid.threads.period import Period

if TYPE_CHECKING:
    from unbraid.threads.queries import Threads


def stats(
    db: Db = None,
    channel: Channels = None,
    by: Annotated[Period, typer.Option(help="The length of each period.")] = Period.ALL,
    since: Since = None,
    until: Until = None,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Count each channel's questions and answers, and show its busy hours and helpers."""
    from unbraid.threads.stats import stats_of
    from unbraid.threads.wording import statistics

    def rows(queries: "Threads", key: ChannelKey) -> Iterator[Row]:
        periods = stats_of(queries, key, by, since, until)
        return ((statistics(each), each.to_dict()) for each in periods)

    print_rows(rows, "no messages in that period", db, channel, as_json, config)


def digest(
    db: Db = None,
    channel: Channels = None,
    since: Since = None,
    until: Until = None,
    config: Config = None,
) -> None:
    """Print conversations and open questions as Markdown: by default, each channel's last day."""
    from unbraid.threads.batches import each_channel
    from unbraid.threads.digest import digest

    with opened(db, channel, config) as (queries, titles):
        lines = [
            line
            for its_queries, key in each_channel(queries, titles)
            for line in digest(its_queries, key, titles[key], since, until)
        ]
    if lines:
        print("\n".join(lines).rstrip())
    else:
        say("no conversations or open questions in that period")
