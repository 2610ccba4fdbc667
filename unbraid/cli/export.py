"""`unbraid export` prints the stored messages, or whole threads."""

import sys
from collections.abc import Callable, Collection, Iterator
from datetime import datetime
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from unbraid.cli import options
from unbraid.cli.terminal import report_progress
from unbraid.core.errors import InputError
from unbraid.core.message import ChannelKey
from unbraid.outputs import OUTPUTS
from unbraid.outputs.threads import thread_outputs
from unbraid.threads.period import check_order

if TYPE_CHECKING:
    from unbraid.threads.queries import Threads
    from unbraid.threads.thread import Thread
    from unbraid.threads.whole import WholeThread


class Status(StrEnum):
    OPEN = "open"
    ANSWERED = "answered"
    SOLVED = "solved"


_OUTPUT_HELP = (
    "The form to print in: jsonl, csv or parquet; for threads also markdown; for messages also "
    "text, links or html."
)


def export(
    db: options.Db = None,
    channel: options.Channels = None,
    origin: options.Origin = None,
    since: options.Since = None,
    until: options.Until = None,
    threads: Annotated[
        bool, typer.Option("--threads", help="Print one record for each thread.")
    ] = False,
    status: Annotated[
        list[Status] | None, typer.Option(help="Take only threads with this status. Repeatable.")
    ] = None,
    min_size: Annotated[
        int | None,
        typer.Option(metavar="N", min=0, help="Take only threads of N or more messages."),
    ] = None,
    output: Annotated[str, typer.Option(metavar="NAME", help=_OUTPUT_HELP)] = "jsonl",
    anonymise: Annotated[
        bool, typer.Option("--anonymise", help="Replace people's names, in the text as well.")
    ] = False,
    config: options.Config = None,
) -> None:
    """Print the stored messages with their links, in order of arrival, or whole threads."""
    from unbraid.daemon.settings import load_settings
    from unbraid.threads.anonymise import Anonymiser
    from unbraid.threads.queries import Threads

    check_order(since, until)
    _check_flags(threads, output, status, min_size)
    with options.open_store(db or load_settings(config, []).storage.url) as store:
        titles = options.find_channels(channel, store, origin)
        anonymiser = Anonymiser(store, report_progress("finding names")) if anonymise else None
        if threads:
            queries = Threads(store, load_settings(config, []).threads)
            found = _threads(queries, titles, _thread_filter(since, until, status, min_size))
            write = thread_outputs(titles)[output]
            write(map(anonymiser.thread, found) if anonymiser else found, sys.stdout)
        else:
            keys = None if channel is None and origin is None else titles
            links = store.export(keys, since, until, _progress("exporting messages"))
            write_links = options.open_output(output)
            write_links(map(anonymiser.assignment, links) if anonymiser else links, sys.stdout)
        sys.stdout.flush()


def _check_flags(
    threads: bool, output: str, status: list[Status] | None, min_size: int | None
) -> None:
    for_threads = thread_outputs({})
    if threads:
        if output not in for_threads:
            raise InputError(f"with --threads, --output must be one of {', '.join(for_threads)}")
    elif status or min_size is not None:
        raise InputError(f"{'--status' if status else '--min-size'} needs --threads")
    elif output in for_threads and not OUTPUTS.get(output):
        raise InputError(f"--output {output} needs --threads")
    else:
        options.open_output(output)


def _thread_filter(
    since: datetime | None, until: datetime | None, status: list[Status] | None, size: int | None
) -> Callable[["Thread"], bool]:
    """As in a digest, a thread belongs to every period in which it was going on."""
    return lambda thread: (
        thread.size >= (size or 0)
        and (since is None or thread.last_time >= since)
        and (until is None or thread.first_time < until)
        and (not status or (thread.outcome is not None and thread.outcome.status in status))
    )


def _threads(
    queries: "Threads", keys: Collection[ChannelKey], is_wanted: Callable[["Thread"], bool]
) -> Iterator["WholeThread"]:
    from unbraid.storage.batches import count
    from unbraid.threads.batches import each_channel
    from unbraid.threads.whole import whole_threads

    done, total = 0, count(queries.database, keys)
    report = _progress("looking through messages")

    def on_page(length: int) -> None:
        nonlocal done
        done += length
        report(done, max(total, done))

    for its_queries, key in each_channel(queries, keys):
        yield from whole_threads(its_queries, key, is_wanted, on_page)


def _progress(task: str) -> Callable[[int, int], None]:
    """On a terminal, the output itself shows the progress, and a report would cut through it."""
    return (lambda *_: None) if sys.stdout.isatty() else report_progress(task)
