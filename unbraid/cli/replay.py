"""`unbraid replay`"""

import sys
from contextlib import ExitStack, closing
from pathlib import Path, PurePath
from typing import Annotated

import typer

from unbraid.cli.account import accounting
from unbraid.cli.options import (
    DryRun,
    Llm,
    Lookahead,
    MaxWait,
    Model,
    Review,
    ReviewBelow,
    open_model,
)
from unbraid.cli.output import Output, printing
from unbraid.cli.terminal import progress_bar, say
from unbraid.connectors.logs.formats import Format, find_logs, read_log
from unbraid.connectors.logs.source import Source
from unbraid.core.errors import InputError

_STANDARD_INPUT = Path("-")
#: In bytes: about a second's work.
_LONG = 250_000


def replay(
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="PATH...", help="Logs, folders of logs, or - for standard input."),
    ],
    log_format: Annotated[
        Format | None, typer.Option("--format", help="[default: told from the first line]")
    ] = None,
    output: Annotated[Output, typer.Option(help="What to print.")] = Output.TEXT,
    db: Annotated[
        str | None, typer.Option(metavar="URL", help="Also store the threads in this database.")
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
    from unbraid.batch.replay import Replay
    from unbraid.core.scorer import SlowScorer

    logs = [log for path in paths for log in find_logs(path)]
    if dry_run and db:
        raise InputError("--dry-run neither reads nor writes a database, so leave out --db")
    for log in logs:  # now, while a slow scorer owes nothing that a failure would lose
        if log != _STANDARD_INPUT and not log.is_fifo():
            log.open("rb").close()
    size = sum(log.stat().st_size for log in logs if log != _STANDARD_INPUT)
    scorer, deadline = open_model(model, review, review_below, lookahead, max_wait, llm, dry_run)
    with ExitStack() as stack:
        deciders, store = stack.enter_context(accounting(scorer, dry_run)), None
        if db is not None:
            from unbraid.storage.store import Store

            store = stack.enter_context(Store(db))
        write = stack.enter_context(printing(Output.JSONL if dry_run else output))
        player = stack.enter_context(closing(Replay(scorer, deadline, store)))
        is_long = size > _LONG or isinstance(scorer, SlowScorer)
        # On a terminal, the output itself shows the progress, and a bar would cut through it.
        bar = stack.enter_context(progress_bar(is_long and (dry_run or not sys.stdout.isatty())))
        task, done = bar.add_task("Threading", total=size), 0
        for number, log in enumerate(logs, 1):
            piped = log == _STANDARD_INPUT
            with open(0 if piped else log, "rb", closefd=not piped) as stream:
                source = Source(PurePath("stdin") if piped else log, stream)
                is_file, before = stream.seekable(), player.taken
                name, messages = str(source.path), read_log(source, log_format)
                for batch in player.play(name, messages, not is_file, last=number == len(logs)):
                    if not dry_run:
                        write(batch)
                    deciders.update(each.decided_by for each in batch)
                    if is_file and not piped:
                        read = done + (log.stat().st_size if stream.closed else stream.tell())
                        bar.update(task, completed=read * deciders.total() / player.taken)
            done += 0 if piped else log.stat().st_size
            if player.taken == before:
                say(f"warning: {source.path}: no new messages in it")
        if player.kept and (model or review):
            say(f"warning: {player.kept:,} message(s) were in the database, and keep their links")
