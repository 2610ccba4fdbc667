"""The `unbraid` command. Each command imports what it needs as it runs, so all start quickly."""

import atexit
import gc
import os
import sys
import warnings
from functools import cache, partial
from importlib import metadata

import typer

from unbraid.cli import (
    archive,
    channels,
    check,
    corpus,
    demo,
    evaluate,
    export,
    forget,
    mcp,
    replay,
    reports,
    run,
    serve,
    similar,
    standard_output,
    threads,
    train,
)
from unbraid.cli.flags import Commands
from unbraid.cli.terminal import say
from unbraid.core.errors import InputError
from unbraid.storage import waiting

app = typer.Typer(
    cls=Commands,
    help="Untangle chat into threads, from logs or live: IRC, Slack, Discord, Matrix, Kafka, MQTT.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # They would print local variables, which hold chat.
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(demo.demo)
app.command()(replay.replay)
app.command()(run.run)
app.command()(check.check)
app.command()(serve.serve)
app.command()(mcp.mcp)
app.command()(threads.threads)
app.command("open")(threads.open_questions)
app.command()(threads.search)
app.command()(similar.similar)
app.command()(reports.stats)
app.command()(reports.digest)
app.command()(export.export)
app.add_typer(channels.app, name="channels")
app.command()(archive.archive)
app.command()(forget.forget)
app.command()(evaluate.evaluate)
app.command()(train.train)
app.add_typer(corpus.app, name="corpus")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"unbraid {metadata.version('unbraid')}")
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(
        False, "--version", callback=_print_version, is_eager=True, help="Show the version."
    ),
) -> None:
    pass


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Its idle threads spin, and we use none.
    # Numba creates many long-lived objects. Garbage collection over them, while it loads and again
    # when Python exits, would take a third of a short run.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    standard_output.prepare()
    warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
    waiting.announce = cache(partial(warnings.warn, stacklevel=1))  # Each line is said once.
    try:
        try:
            app(prog_name="unbraid")
        finally:
            sys.stdout.flush()
    except BrokenPipeError:  # The reader has all that it wants.
        sys.exit(1)
    except (InputError, OSError) as error:
        path = getattr(error, "filename", None)
        say(f"error: {path}: {getattr(error, 'strerror', '')}" if path else f"error: {error}")
        sys.exit(1)
