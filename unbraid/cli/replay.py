"""`unbraid replay`"""

import sys
from collections import Counter
from contextlib import ExitStack
from pathlib import Path, PurePath
from typing import Annotated

import typer

from unbraid.cli.options import Lookahead, MaxWait, Model, Review, ReviewBelow, open_model
from unbraid.cli.output import Output, printer
from unbraid.cli.terminal import progress_bar, say, say_who_decided
from unbraid.connectors.logs.formats import Format, find_logs, read_log
from unbraid.connectors.logs.source import Source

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
    lookahead: Lookahead = None,
    max_wait: MaxWait = None,
) -> None:
    """Thread logs, just as the daemon would have threaded them live."""
    from unbraid.batch.replay import Replay

    logs = [log for path in paths for log in find_logs(path)]
    size = sum(log.stat().st_size for log in logs if log != _STANDARD_INPUT)
    scorer, deadline = open_model(model, review, review_below, lookahead, max_wait)
    write, deciders = printer(output), Counter[str]()
    with ExitStack() as stack:
        store = None
        if db is not None:
            from unbraid.storage.store import Store

            store = stack.enter_context(Store(db))
        player = Replay(scorer, deadline, store)
        # On a terminal, the output itself shows the progress, and a bar would cut through it.
        bar = stack.enter_context(progress_bar(size > _LONG and not sys.stdout.isatty()))
        task, done = bar.add_task("Threading", total=size), 0
        for log in logs:
            piped = log == _STANDARD_INPUT
            with open(0 if piped else log, "rb", closefd=not piped) as stream:
                source = Source(PurePath("stdin") if piped else log, stream)
                is_file, count = stream.seekable(), 0
                messages = read_log(source, log_format)
                for batch in player.play(str(source.path), messages, promptly=not is_file):
                    write(batch)
                    count += len(batch)
                    deciders.update(each.decided_by for each in batch)
                    if is_file and not stream.closed:
                        bar.update(task, completed=done + stream.tell())
            done += 0 if piped else log.stat().st_size
            if not count:
                say(f"warning: {source.path}: no new messages in it")
    say_who_decided(scorer, deciders)
