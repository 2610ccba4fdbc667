"""`unbraid stats` and `digest` report on a period."""

from typing import Annotated

import typer

from unbraid.cli.options import Channels, Config, Db, Since, Until
from unbraid.cli.querying import AsJson, opened, print_results
from unbraid.cli.terminal import say
from unbraid.threads.period import Period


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

    print_results(
        lambda queries, key: stats_of(queries, key, by, since, until),
        statistics,
        "no messages in that period",
        db,
        channel,
        as_json,
        config,
    )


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
