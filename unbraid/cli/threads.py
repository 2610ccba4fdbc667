"""`unbraid threads`, `open` and `search` print the bot's answers in the terminal."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from unbraid.cli.options import Channels, Config, Db, Since
from unbraid.cli.querying import AsJson, Limit, opened, print_results
from unbraid.cli.terminal import say
from unbraid.core.errors import InputError
from unbraid.core.message import ChannelKey
from unbraid.outputs.escaping import printable, printable_json

if TYPE_CHECKING:
    from unbraid.threads.queries import Threads
    from unbraid.threads.thread import OpenQuestion


def threads(
    number: Annotated[
        int | None, typer.Argument(min=0, max=10**15, help="Print the thread of this message.")
    ] = None,
    db: Db = None,
    channel: Channels = None,
    limit: Limit = 20,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """List the latest conversations, or print one."""
    from unbraid.threads.wording import answer, dated, said, summary

    if number is None:
        print_results(
            lambda queries, key: queries.active(key, limit),
            lambda each: [summary(each, dated)],
            "no conversations",
            db,
            channel,
            as_json,
            config,
        )
        return
    with opened(db, channel, config) as (queries, titles):
        thread = queries.find(number)
        if thread is None or thread.key not in titles:
            raise InputError(f"no message {number} in {' or '.join(channel or ['the database'])}")
        if not as_json:
            heading = f"{titles[thread.key]} {summary(thread, dated)}"
            print(*map(printable, [heading, *answer(queries.answer_of(thread))]), sep="\n")
        for stored in queries.messages(thread):
            line = f"{dated(stored.message.time)} {said(stored)}"
            print(printable_json(stored.to_dict()) if as_json else printable(line))


def open_questions(
    db: Db = None,
    channel: Channels = None,
    since: Since = None,
    every: Annotated[bool, typer.Option("--all", help="List them however old they are.")] = False,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """List the unanswered questions of each channel's last day, oldest first."""
    from unbraid.threads.queries import EVER
    from unbraid.threads.wording import dated, question

    def query(queries: "Threads", key: ChannelKey) -> Iterator["OpenQuestion"]:
        start = EVER if every else since or queries.open_since(key)
        yield from queries.open_questions(key, start)
        if not since and queries.has_open_before(key, start):
            have_older.append(key)

    if since and every:
        raise InputError("give either --since or --all")
    have_older: list[ChannelKey] = []
    print_results(
        query,
        lambda each: [question(each, dated)],
        "no open questions",
        db,
        channel,
        as_json,
        config,
    )
    if have_older:
        say("older questions are open too; to list them, add --since or --all")


def search(
    words: Annotated[list[str], typer.Argument(metavar="WORD...", help="The words to find.")],
    db: Db = None,
    channel: Channels = None,
    limit: Limit = 20,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Search for threads, latest first. One message must have all the words."""
    from unbraid.threads.wording import dated, hit

    wanted = " ".join(words)
    print_results(
        lambda queries, key: queries.search(key, wanted, limit),
        lambda each: [hit(each, wanted, dated)],
        "no matches",
        db,
        channel,
        as_json,
        config,
    )
