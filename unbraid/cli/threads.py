"""`unbraid threads`, `open`, `search`, `similar`, `stats` and `digest` query a database."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from unbraid.cli.options import Channel, Config, Db, Since, Until, find_channels, open_store
from unbraid.cli.terminal import report_progress, say
from unbraid.core.errors import InputError
from unbraid.core.message import ChannelKey
from unbraid.outputs.escaping import printable, printable_json
from unbraid.threads.period import Period

if TYPE_CHECKING:
    from unbraid.threads.queries import Threads
    from unbraid.threads.similar import SimilarFinder

Limit = Annotated[int, typer.Option(metavar="N", min=1, max=10_000, help="List N per channel.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON Lines.")]
#: `similar` encodes this many questions unasked, which can take a quarter of an hour.
_MAX_TO_ENCODE = 25_000
#: One result, as lines of text and as the fields of its JSON form.
_Row = tuple[list[str], dict[str, object]]


def threads(
    number: Annotated[
        int | None, typer.Argument(min=0, max=10**15, help="Print the thread of this message.")
    ] = None,
    db: Db = None,
    channel: Channel = None,
    limit: Limit = 20,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """List the latest conversations, or print one."""
    from unbraid.threads.wording import answer, dated, said, summary

    def rows(queries: "Threads", key: ChannelKey) -> Iterator[_Row]:
        return (([summary(each, dated)], each.to_dict()) for each in queries.active(key, limit))

    if number is None:
        _list(rows, "no conversations", db, channel, as_json, config)
        return
    with _opened(db, channel, config) as (queries, titles):
        thread = queries.find(number)
        if thread is None or thread.key not in titles:
            raise InputError(f"no message {number} in {channel or 'the database'}")
        if not as_json:
            heading = f"{titles[thread.key]} {summary(thread, dated)}"
            print(*map(printable, [heading, *answer(queries.answer_of(thread))]), sep="\n")
        for stored in queries.messages(thread):
            line = f"{dated(stored.message.time)} {said(stored)}"
            print(printable_json(stored.to_dict()) if as_json else printable(line))


def open_questions(
    db: Db = None,
    channel: Channel = None,
    since: Since = None,
    every: Annotated[bool, typer.Option("--all", help="List them however old they are.")] = False,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """List the unanswered questions of each channel's last day, oldest first."""
    from unbraid.threads.queries import EVER
    from unbraid.threads.wording import dated, question

    def rows(queries: "Threads", key: ChannelKey) -> Iterator[_Row]:
        start = EVER if every else since or queries.open_since(key)
        for each in queries.open_questions(key, start):
            yield [question(each, dated)], each.to_dict()
        if not since and queries.has_open_before(key, start):
            have_older.append(key)

    if since and every:
        raise InputError("give either --since or --all")
    have_older: list[ChannelKey] = []
    _list(rows, "no open questions", db, channel, as_json, config)
    if have_older:
        say("older questions are open too; to list them, add --since or --all")


def search(
    words: Annotated[list[str], typer.Argument(metavar="WORD...", help="The words to find.")],
    db: Db = None,
    channel: Channel = None,
    limit: Limit = 20,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Search for threads, latest first. One message must have all the words."""
    from unbraid.threads.wording import dated, hit

    def rows(queries: "Threads", key: ChannelKey) -> Iterator[_Row]:
        hits = queries.search(key, wanted := " ".join(words), limit)
        return (([hit(each, wanted, dated)], each.to_dict()) for each in hits)

    _list(rows, "no matches", db, channel, as_json, config)


def similar(
    words: Annotated[list[str], typer.Argument(metavar="TEXT...", help="The question.")],
    db: Db = None,
    channel: Channel = None,
    limit: Annotated[int, typer.Option(metavar="N", min=1, max=1000, help="List N threads.")] = 5,
    encode_all: Annotated[
        bool, typer.Option("--encode-all", help="First encode every new question, however many.")
    ] = False,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """List the earlier threads that ask the same, with their answers, best first."""
    from unbraid.threads.asked_before import asked_before
    from unbraid.threads.wording import dated, earlier

    with _opened(db, channel, config) as (queries, titles):
        _encode_new_questions(queries.finder, encode_all)
        found = asked_before(queries, " ".join(words), list(titles) if channel else None, limit)
    for each in found:
        first, *rest = earlier(each, dated)
        lines = map(printable, [f"{titles.get(each.thread.key, '')} {first}", *rest])
        print(printable_json(each.to_dict()) if as_json else "\n".join(lines))
    if not found:
        say("no similar questions")


def _encode_new_questions(finder: "SimilarFinder", however_many: bool) -> None:
    report = report_progress("encoding new questions (Ctrl-C keeps what is done)")
    done, total = 0, finder.unindexed()
    if total > _MAX_TO_ENCODE and not however_many:
        say(f"{total:,} questions are matched only by their words; --encode-all encodes them")
        return
    try:
        while done < total and (count := finder.index_some()):
            report(done := done + count, total)
    except InputError as error:
        say(f"warning: comparing only the words of new questions: {error}")


def stats(
    db: Db = None,
    channel: Channel = None,
    by: Annotated[Period, typer.Option(help="The length of each period.")] = Period.ALL,
    since: Since = None,
    until: Until = None,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Count each channel's questions and answers, and show its busy hours and helpers."""
    from unbraid.threads.stats import stats_of
    from unbraid.threads.wording import statistics

    def rows(queries: "Threads", key: ChannelKey) -> Iterator[_Row]:
        periods = stats_of(queries, key, by, since, until)
        return ((statistics(each), each.to_dict()) for each in periods)

    _list(rows, "no messages in that period", db, channel, as_json, config)


def digest(
    db: Db = None,
    channel: Channel = None,
    since: Since = None,
    until: Until = None,
    config: Config = None,
) -> None:
    """Print conversations and open questions as Markdown: by default, each channel's last day."""
    from unbraid.threads.digest import digest

    with _opened(db, channel, config) as (queries, titles):
        lines = [line for each in titles.items() for line in digest(queries, *each, since, until)]
    if lines:
        print("\n".join(lines).rstrip())
    else:
        say("no conversations or open questions in that period")


def _list(
    rows: Callable[["Threads", ChannelKey], Iterable[_Row]],
    if_none: str,
    db: str | None,
    channel: str | None,
    as_json: bool,
    config: Path | None,
) -> None:
    listed = 0
    with _opened(db, channel, config) as (queries, titles):
        title_counts = Counter(titles.values())
        for key, title in titles.items():
            found = list(rows(queries, key))
            if found and not as_json:
                heading = f"{title} ({key.origin})" if title_counts[title] > 1 else title
                print("\n" * bool(listed) + printable(heading))
            for lines, fields in found:
                print(printable_json(fields) if as_json else "\n".join(map(printable, lines)))
            listed += len(found)
    if not listed:
        say(if_none)


@contextmanager
def _opened(
    db: str | None, channel: str | None, config: Path | None
) -> Iterator[tuple["Threads", dict[ChannelKey, str]]]:
    from unbraid.daemon.settings import load_settings
    from unbraid.threads.queries import Threads

    settings = load_settings(config, [])
    with open_store(db or settings.storage.url) as store:
        yield Threads(store, settings.threads), find_channels(channel, store)
