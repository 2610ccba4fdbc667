"""`unbraid threads`, `open` and `search` print the bot's answers in the terminal."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from unbraid.cli.options import Channels, Config, Db, Since
from unbraid.cli.querying import AsJson, Limit, Row, opened, print_rows
from unbraid.cli.terminal import say
from unbraid.core.errors import InputError
from unbraid.core.message import ChannelKey
from unbraid.outputs.escaping import printable, printable_json

if TYPE_CHECKING:
    from unbraid.threads.queries import Threads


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

    def rows(queries: "Threads", key: ChannelKey) -> Iterator[Row]:
        return (([summary(each, dated)], each.to_dict()) for each in queries.active(key, limit))

    if number is None:
        print_rows(rows, "no conversations", db, channel, as_json, config)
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

    def rows(queries: "Threads", key: ChannelKey) -> Iterator[Row]:
        start = EVER if every else since or queries.open_since(key)
        for each in queries.open_questions(key, start):
            yield [question(each, dated)], each.to_dict()
        if not since and queries.has_open_before(key, start):
            have_older.append(key)

    if since and every:
        raise InputError("give either --since or --all")
    have_older: list[ChannelKey] = []
    print_rows(rows, "no open questions", db, channel, as_json, config)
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

    def rows(queries: "Threads", key: ChannelKey) -> Iterator[Row]:
        hits = queries.search(key, wanted := " ".join(words), limit)
        return (([hit(each, wanted, dated)], each.to_dict()) for each in hits)

    print_rows(rows, "no matches", db, channel, as_json, config)
