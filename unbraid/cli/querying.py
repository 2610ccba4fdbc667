"""What the commands that query threads share: opening the database, and printing results."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Protocol, TypeVar

import typer

from unbraid.cli.options import find_channels, open_store
from unbraid.cli.terminal import say
from unbraid.core.message import ChannelKey
from unbraid.outputs.escaping import printable, printable_json

if TYPE_CHECKING:
    from unbraid.threads.queries import Threads

Limit = Annotated[int, typer.Option(metavar="N", min=1, max=10_000, help="List N per channel.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON Lines.")]


class _Result(Protocol):
    def to_dict(self) -> dict[str, object]: ...


_R = TypeVar("_R", bound=_Result)


def print_results(
    query: Callable[["Threads", ChannelKey], Iterable[_R]],
    to_lines: Callable[[_R], list[str]],
    if_none: str,
    db: str | None,
    channel: list[str] | None,
    as_json: bool,
    config: Path | None,
) -> None:
    from unbraid.threads.batches import each_channel

    listed = 0
    with opened(db, channel, config) as (queries, titles):
        title_counts = Counter(titles.values())
        for its_queries, key in each_channel(queries, titles):
            title, found = titles[key], list(query(its_queries, key))
            if found and as_json:
                print("\n".join(printable_json(each.to_dict()) for each in found))
            elif found:
                heading = f"{title} ({key.origin})" if title_counts[title] > 1 else title
                lines = [heading, *(line for each in found for line in to_lines(each))]
                print("\n" * bool(listed) + "\n".join(map(printable, lines)))
            listed += len(found)
    if not listed:
        say(if_none)


@contextmanager
def opened(
    db: str | None, channel: list[str] | None, config: Path | None
) -> Iterator[tuple["Threads", dict[ChannelKey, str]]]:
    from unbraid.daemon.settings import load_settings
    from unbraid.threads.queries import Threads

    settings = load_settings(config, [])
    with open_store(db or settings.storage.url) as store:
        yield Threads(store, settings.threads), find_channels(channel, store)
