"""`unbraid replay`"""

import os
import sys
from collections import Counter, deque
from collections.abc import Generator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from unbraid.cli.options import (
    DryRun,
    Llm,
    Lookahead,
    MaxWait,
    Model,
    Output,
    Review,
    ReviewBelow,
    open_model,
    open_output,
)
from unbraid.cli.terminal import progress_bar, say
from unbraid.cli.usage import reporting_usage
from unbraid.core.errors import InputError
from unbraid.core.message import Assignment
from unbraid.formats.reading import Options

if TYPE_CHECKING:
    from unbraid.core.scorer import Scorer
    from unbraid.formats.finding import Log
    from unbraid.runtime.replay import Replay

#: In bytes, these are a few seconds of work in plain Python, and one second in machine code.
_SHORT, _LONG = 8_000, 250_000
#: Unless more are asked for. The one process that reads and prints cannot keep more busy.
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
        typer.Option("--format", metavar="F", help="Such as irssi or csv. [default: by content]"),
    ] = None,
    pattern: Annotated[
        str | None,
        typer.Option(metavar="REGEX", help="A line, with the groups speaker, text and time."),
    ] = None,
    time_format: Annotated[
        str | None, typer.Option(metavar="FORMAT", help="Of a time in a CSV file or a --pattern.")
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="FIELD=HEADING", help="A CSV file's column, such as text=Body."),
    ] = None,
    relay: Annotated[
        list[str] | None, typer.Option(metavar="NICK", help="A bridge that says '<nick> text'.")
    ] = None,
    output: Output = "text",
    db: Annotated[
        str | None, typer.Option(metavar="URL", help="Also store the threads in this database.")
    ] = None,
    jobs: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="Share the channels among N processes. [default: by cores and input size]",
        ),
    ] = None,
    model: Model = None,
    review: Review = None,
    review_below: ReviewBelow = None,
    llm: Llm = None,
    dry_run: DryRun = False,
    lookahead: Lookahead = None,
    max_wait: MaxWait = None,
) -> None:
    """Thread logs, just as the daemon would have threaded them live."""
    from unbraid.core.scorer import SlowScorer
    from unbraid.formats.finding import find_logs
    from unbraid.runtime.replay import Replay

    if dry_run and db:
        raise InputError("--dry-run neither reads nor writes a database, so leave out --db")
    if jobs is not None and not 1 <= jobs <= _MAX_JOBS:
        raise InputError(f"--jobs must be from 1 to {_MAX_JOBS}, not {jobs}")
    write = open_output(output)
    options, logs = _options(log_format, pattern, time_format, column, relay), find_logs(paths)
    size = sum(log.size for log in logs)
    settings = model, review, review_below, lookahead, max_wait, llm, dry_run
    scorer, deadline = open_model(*settings, may_interpret=size < _SHORT and jobs in (None, 1))
    jobs = _jobs(jobs, logs, scorer, db)
    with ExitStack() as stack:
        deciders, store = stack.enter_context(reporting_usage(scorer, dry_run)), None
        if db is not None:
            from unbraid.storage.store import Store

            store = stack.enter_context(Store(db))
        player = stack.enter_context(closing(Replay(scorer, deadline, store, jobs)))
        is_long = size > _LONG or isinstance(scorer, SlowScorer)
        # On a terminal, the output itself shows the progress, and a bar would cut through it.
        has_bar = is_long and (dry_run or not sys.stdout.isatty())
        assignments = stack.enter_context(closing(_play(player, logs, options, deciders, has_bar)))
        if dry_run:
            deque(assignments, maxlen=0)
        else:
            write(assignments, sys.stdout)
            sys.stdout.flush()
        if not player.taken and all(log.has_skipped for log in logs):
            raise InputError("none of those files is a log")
        if player.kept and (model or review):
            say(f"warning: {player.kept:,} message(s) were in the database, and keep their links")


def _play(
    player: "Replay", logs: list["Log"], options: Options, deciders: Counter[str], has_bar: bool
) -> Generator[Assignment, None, None]:
    with progress_bar(has_bar) as bar:
        task, done = bar.add_task("Threading", total=sum(log.size for log in logs)), 0
        for log in logs:
            before = player.taken
            for batch in player.play(log.name, log.read(options), log.is_pipe, log is logs[-1]):
                yield from batch
                sys.stdout.flush()
                deciders.update(each.decided_by for each in batch)
                bar.update(
                    task, completed=(done + log.bytes_read) * deciders.total() / player.taken
                )
            done += log.size
            if player.taken == before and not log.has_skipped:
                say(f"warning: {log.name}: no new messages in it")


def _jobs(asked: int | None, logs: list["Log"], scorer: "Scorer[Any]", db: str | None) -> int:
    from unbraid.core.scorer import SlowScorer
    from unbraid.scoring.baselines import PreviousMessage

    obstacles = {
        "a pipe": any(log.is_pipe for log in logs),
        "--db": db is not None,
        "a reviewer, DiHRL or an LLM": isinstance(scorer, SlowScorer),
    }
    if obstacle := next((name for name, is_met in obstacles.items() if is_met), None):
        if asked and asked > 1:
            say(f"warning: --jobs is ignored, as a replay with {obstacle} runs in one process")
        return 1
    if asked or isinstance(scorer, PreviousMessage):  # a baseline has too little work to share
        return asked or 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    repaid = sum(log.size for log in logs) // (2 * _LONG)
    return max(1, min(cores or 1, repaid, _USEFUL_JOBS))


def _options(
    name: str | None,
    pattern: str | None,
    time_format: str | None,
    columns: list[str] | None,
    relays: list[str] | None,
) -> Options:
    from unbraid.formats import FORMATS
    from unbraid.formats.table import HEADINGS

    if name and not FORMATS.get(name.lower()):
        raise InputError(f"--format must be one of {', '.join(FORMATS.names())}")
    if pattern and (name or columns):
        raise InputError("--pattern is a format of its own, so leave out --format and --column")
    headings = {
        key.strip().lower(): value for key, _, value in (c.partition("=") for c in columns or ())
    }
    if not (set(headings) <= set(HEADINGS) and all(headings.values())):
        raise InputError(f"--column takes FIELD=HEADING, for one of {', '.join(HEADINGS)}")
    folded = frozenset(relay.casefold() for relay in relays or ())
    return Options(name and name.lower(), pattern, time_format, headings, folded)
