"""`unbraid threads`, `open` and `search` print the bot's answers in the terminal."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from unbraid.cli.options import Channel, Config, Db, find_channels
from unbraid.cli.terminal import say
from unbraid.core.errors import InputError
from unbraid.core.message import ChannelKey
from unbraid.outputs.escaping import printable, printable_json

if TYPE_CHECKING:
    from unbraid.threads.queries import Threads

Limit = Annotated[int, typer.Option(metavar="N", min=1, max=10_000, help="List N per channel.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON Lines.")]
#: One result, as a line of text and as the fields of its JSON form.
_Row = tuple[str, dict[str, object]]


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
    from unbraid.threads.wording import dated, said, summary

    def rows(queries: "Threads", key: ChannelKey) -> Iterator[_Row]:
        return ((summary(each, dated), each.to_dict()) for each in queries.active(key, limit))

    if number is None:
        _list(rows, "no conversations", db, channel, as_json, config)
        return
    with _opened(db, channel, config) as (queries, titles):
        thread = queries.find(number)
    if thread is None or thread.key not in titles:
        raise InputError(f"no message {number} in {channel or 'the database'}")
    if not as_json:
        print(printable(f"{titles[thread.key]} {summary(thread, dated)}"))
    for stored in thread.shown:
        line = f"{dated(stored.message.time)} {said(stored)}"
        print(printable_json(stored.to_dict()) if as_json else printable(line))


def open_questions(
    db: Db = None, channel: Channel = None, as_json: AsJson = False, config: Config = None
) -> None:
    """List the questions that nobody has answered, oldest first."""
    from unbraid.threads.wording import dated, question

    def rows(queries: "Threads", key: ChannelKey) -> Iterator[_Row]:
        return ((question(each, dated), each.to_dict()) for each in queries.open_questions(key))

    _list(rows, "no open questions", db, channel, as_json, config)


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
        return ((hit(each, wanted, dated), each.to_dict()) for each in hits)

    _list(rows, "no matches", db, channel, as_json, config)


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
            for line, fields in found:
                print(printable_json(fields) if as_json else printable(line))
            listed += len(found)
    if not listed:
        say(if_none)


@contextmanager
def _opened(
    db: str | None, channel: str | None, config: Path | None
) -> Iterator[tuple["Threads", dict[ChannelKey, str]]]:
    from unbraid.daemon.settings import load_settings
    from unbraid.storage.store import Store
    from unbraid.threads.queries import Threads

    settings = load_settings(config, [])
    with Store(db or settings.storage.url, create=False) as store:
        yield Threads(store, settings.threads), find_channels(channel, store)
