import os
import sys
from collections import Counter, deque
from collections.abc import Generator
from contextlib import ExitStack, closing
from dataclasses import replace
from datetime import UTC, datetime, tzinfo
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any

import typer

from unbraid.cli import options, standard_output
from unbraid.cli.terminal import progress_bar, report_progress, say
from unbraid.cli.usage import reporting_usage
from unbraid.core.deadline import Deadline
from unbraid.core.errors import InputError
from unbraid.core.message import Assignment
from unbraid.formats.reading import Options
from unbraid.formats.skipped import Skipped

if TYPE_CHECKING:
    from unbraid.core.scorer import Scorer
    from unbraid.formats.finding import Log
    from unbraid.runtime.importing import Import
    from unbraid.runtime.replay import Replay

#: Input sizes in bytes. _SHORT takes a few seconds in plain Python, and _LONG one second compiled.
_SHORT, _LONG = 8_000, 250_000
#: The most workers that are started by default. The main process cannot keep more of them busy.
_USEFUL_JOBS = 6
_MAX_JOBS = 64


def replay(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="PATH...", help="Logs, exports, folders of them, or - for standard input."
        ),
    ],
    log_format: Annotated[
        str | None,
        typer.Option("--format", metavar="NAME", help="Read as irssi, csv, etc. [default: detect]"),
    ] = None,
    pattern: Annotated[
        str | None,
        typer.Option(metavar="REGEX", help="Parse lines with named groups: time, speaker, text."),
    ] = None,
    time_format: Annotated[
        str | None,
        typer.Option(metavar="FORMAT", help="The strptime format of times in CSV or a --pattern."),
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="FIELD=HEADING", help="Map a field to a column, as in text=Body."),
    ] = None,
    relay: Annotated[
        list[str] | None,
        typer.Option(metavar="NICK", help="A bridge bot, whose '<ana> hi' or 'ana: hi' is ana's."),
    ] = None,
    timezone: Annotated[
        tzinfo | None,
        typer.Option(
            metavar="ZONE",
            parser=options.parse_zone,
            help="The zone of a log's times. [default: UTC]",
        ),
    ] = None,
    origin: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            parser=options.parse_name,
            help="Add what is new to this origin's channels.",
        ),
    ] = None,
    channel: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", parser=options.parse_name, help="Add what is new to this one channel."
        ),
    ] = None,
    output: options.Output = "text",
    db: Annotated[
        str | None, typer.Option(metavar="URL", help="Also store the threads in this database.")
    ] = None,
    config: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Also store the threads in this settings file's database."
        ),
    ] = None,
    jobs: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="Split the channels among N processes. [default: by cores and input size]",
        ),
    ] = None,
    model: options.Model = None,
    review: options.Review = None,
    review_below: options.ReviewBelow = None,
    llm: options.Llm = None,
    dry_run: options.DryRun = False,
    lookahead: options.Lookahead = None,
    max_wait: options.MaxWait = None,
) -> None:
    """Split logs into threads. The links are exactly those that the daemon would have made live."""
    from unbraid.core.scorer import SlowScorer
    from unbraid.formats.finding import find_logs
    from unbraid.runtime.replay import Replay

    if config:
        from unbraid.daemon.settings import load_settings

        db = db or load_settings(config, []).storage.url
    if dry_run and db:
        raise InputError("--dry-run neither reads nor writes a database, so leave out --db")
    if jobs is not None and not 1 <= jobs <= _MAX_JOBS:
        raise InputError(f"--jobs must be from 1 to {_MAX_JOBS}, not {jobs}")
    if db:
        standard_output.outlive_reader()
    write = options.open_output(output)
    is_import = bool(origin or channel)
    reading = _reading(log_format, pattern, time_format, column, relay)
    reading = replace(reading, zone=timezone, is_import=is_import)
    logs = find_logs(paths, is_import)
    size = sum(log.size for log in logs)
    settings = model, review, review_below, lookahead, max_wait, llm, dry_run
    may_interpret = size < _SHORT and jobs in (None, 1)
    scorer, deadline = options.open_model(*settings, may_interpret=may_interpret)
    jobs = _jobs(jobs, logs, scorer, db, is_import)
    with ExitStack() as stack:
        stack.callback((skipped := Skipped()).report)
        decided_by = stack.enter_context(reporting_usage(scorer, dry_run))
        if is_import:
            replayer: Replay | Import = _open_import(
                stack, scorer, deadline, db, logs, origin, channel, timezone
            )
        else:
            store = None if db is None else stack.enter_context(options.open_store(db, create=True))
            replayer = stack.enter_context(closing(Replay(scorer, deadline, store, jobs)))
        is_long = size > _LONG or isinstance(scorer, SlowScorer)
        # On a terminal, the output itself shows the progress, and a bar would cut through it.
        has_bar = is_long and (dry_run or not sys.stdout.isatty())
        assignments = stack.enter_context(
            closing(_play(replayer, logs, reading, skipped, decided_by, has_bar))
        )
        if dry_run:
            deque(assignments, maxlen=0)
        else:
            write(assignments, sys.stdout)
            sys.stdout.flush()
        if db and not isinstance(replayer, Replay):
            say(replayer.summary())
        elif db and replayer.kept and (model or review):
            say(f"warning: {replayer.kept:,} message(s) were already stored, and keep their links")
    have_messages = {log.given for log in logs if log.message_count}
    for log in logs:
        if log.has_skipped and log.given not in have_messages and log.was_found:
            raise InputError(f"{log.given}: none of those files is a log that can be read")


def _open_import(
    stack: ExitStack,
    scorer: "Scorer[Any]",
    deadline: Deadline,
    db: str | None,
    logs: list["Log"],
    origin: str | None,
    channel: str | None,
    timezone: tzinfo | None,
) -> "Import":
    from unbraid.runtime.destination import Destination
    from unbraid.runtime.importing import Import

    location = db or f"{stack.enter_context(TemporaryDirectory())}/import.db"
    store = stack.enter_context(options.open_store(location, create=True))
    names = [log.channel for log in logs]
    destination = Destination(origin, channel, options.find_channels(None, store), names)
    is_utc = bool(timezone and timezone.tzname(datetime.now(UTC)) == "UTC")
    on_renumbering = report_progress("making room before the later messages")
    return Import(scorer, deadline, store, destination, is_utc, on_renumbering)


def _play(
    replayer: "Replay | Import",
    logs: list["Log"],
    reading: Options,
    skipped: Skipped,
    decided_by: Counter[str],
    has_bar: bool,
) -> Generator[Assignment, None, None]:
    from unbraid.formats.relay_finder import RelayFinder

    relays = RelayFinder()
    with progress_bar(has_bar) as bar:
        task, done = bar.add_task("Threading", total=sum(log.size for log in logs)), 0
        for log in logs:
            before, messages = replayer.taken, relays.watch(log.read(reading, skipped))
            for batch in replayer.play(log.name, messages, log.is_pipe, log is logs[-1]):
                yield from batch
                sys.stdout.flush()
                decided_by.update(each.decided_by for each in batch)
                unprinted = replayer.kept if reading.is_import else 0
                share_linked = decided_by.total() / max(replayer.taken - unprinted, 1)
                bar.update(task, completed=(done + log.bytes_read) * share_linked)
            done += log.size
            if replayer.taken == before and not log.has_skipped:
                say(f"warning: {log.name}: it has no new messages")
    relays.report()


def _jobs(
    asked: int | None, logs: list["Log"], scorer: "Scorer[Any]", db: str | None, is_import: bool
) -> int:
    from unbraid.core.scorer import SlowScorer
    from unbraid.scoring.baselines import PreviousMessage

    obstacles = {
        "a pipe": any(log.is_pipe for log in logs),
        "--db": db is not None,
        "--origin or --channel": is_import,
        "a reviewer, DiHRL or an LLM": isinstance(scorer, SlowScorer),
    }
    if obstacle := next((name for name, is_met in obstacles.items() if is_met), None):
        if asked and asked > 1:
            say(f"warning: --jobs is ignored, as a replay with {obstacle} runs in one process")
        return 1
    if asked or isinstance(scorer, PreviousMessage):  # A baseline has too little work to share.
        return asked or 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    worth_starting = sum(log.size for log in logs) // (2 * _LONG)
    return max(1, min(cores or 1, worth_starting, _USEFUL_JOBS))


def _reading(
    name: str | None,
    pattern: str | None,
    time_format: str | None,
    columns: list[str] | None,
    relays: list[str] | None,
) -> Options:
    from unbraid.formats import FORMATS
    from unbraid.formats.columns import HEADINGS

    if name and not (FORMATS.get(name) or FORMATS.get(name := name.lower())):
        raise InputError(f"--format must be one of {', '.join(FORMATS.names())}")
    if pattern and (name or columns):
        raise InputError("--pattern is a format of its own, so leave out --format and --column")
    pairs = (each.partition("=") for each in columns or ())
    headings = {field.strip().lower(): heading for field, _, heading in pairs}
    if not (set(headings) <= set(HEADINGS) and all(headings.values())):
        raise InputError(f"--column takes FIELD=HEADING, for one of {', '.join(HEADINGS)}")
    folded = frozenset(relay.casefold() for relay in relays or ())
    return Options(name, pattern, time_format, headings, folded)
