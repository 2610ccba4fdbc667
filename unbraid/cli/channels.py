"""`unbraid channels` lists what is stored, and drops or renames a channel or an origin."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from unbraid.cli import options
from unbraid.cli.flags import Commands
from unbraid.cli.options import Config, Db, Origin, find_channels, find_each_channel, open_store
from unbraid.cli.querying import AsJson
from unbraid.cli.terminal import report_progress, say
from unbraid.core.errors import InputError
from unbraid.core.message import ChannelKey, iso, prefer_exact
from unbraid.outputs.escaping import printable, printable_json

if TYPE_CHECKING:
    from unbraid.storage.store import Store

app = typer.Typer(cls=Commands, invoke_without_command=True)
_Name = Annotated[
    str | None,
    typer.Argument(metavar="[CHANNEL]", help="The channel. Leave it out to take a whole --origin."),
]
_Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]
_SHOWN = 20


@app.callback()
def channels(
    context: typer.Context,
    db: Db = None,
    origin: Origin = None,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """List the stored channels, or drop or rename one."""
    from unbraid.storage.channels import extents

    if context.invoked_subcommand:
        if db or origin or config or as_json:
            raise InputError(f"put the flags after '{context.invoked_subcommand}'")
        return
    with _opened(db, config) as store:
        titles = find_channels(None, store, origin)
        if not titles:
            say("no channels")
        elif as_json:
            found = extents(store.database, titles)
            for key, title in titles.items():
                count, first, last = found[key]
                fields = {"messages": count, "first_time": iso(first), "last_time": iso(last)}
                print(printable_json(key._asdict() | {"title": title} | fields))
        else:
            print(*_table(store, titles), sep="\n")


@app.command()
def drop(
    channel: _Name = None,
    origin: Origin = None,
    yes: _Yes = False,
    db: Db = None,
    config: Config = None,
) -> None:
    """Delete a channel, or all of an origin's, with their messages, corrections and marks."""
    from unbraid.daemon.forgetting import Forgetter
    from unbraid.daemon.settings import load_settings
    from unbraid.threads.wording import count

    settings = load_settings(config, [])
    with open_store(db or settings.storage.url) as store:
        titles = _chosen(store, channel, origin)
        _confirm(store, titles, "Delete this for good?", yes)
        forgetter = Forgetter(store, settings.llm)
        deleted = forgetter.drop(list(titles), report_progress("deleting messages"))
    print(f"Deleted {count(deleted, 'message')} of {count(len(titles), 'channel')}.")


@app.command()
def rename(
    channel: _Name = None,
    new_name: Annotated[
        str | None,
        typer.Argument(metavar="[NEW_NAME]", parser=options.parse_name, help="Its new name."),
    ] = None,
    origin: Origin = None,
    new_origin: Annotated[
        str | None,
        typer.Option(metavar="NAME", parser=options.parse_name, help="Move it to this origin."),
    ] = None,
    yes: _Yes = False,
    db: Db = None,
    config: Config = None,
) -> None:
    """Give a channel another name or origin, or give a whole origin another name."""
    from unbraid.storage import channels as stored
    from unbraid.threads.wording import count

    if not (new_name or new_origin):
        raise InputError("give a channel and its new name, or --new-origin")
    with _opened(db, config) as store:
        titles = _chosen(store, channel, origin)
        titles = {key: titles[key] for key in prefer_exact(channel or "", list(titles))}
        new = {k: ChannelKey(new_origin or k.origin, new_name or k.channel) for k in titles}
        if taken := set(new.values()) & set(store.channels()):
            raise InputError(
                f"{min(taken).origin} has a channel {min(taken).channel} already; to join two "
                "channels, export one, and replay that with --origin and --channel"
            )
        target = " of ".join(filter(None, [new_name, new_origin and f"the origin {new_origin}"]))
        _confirm(store, titles, f"{'Rename' if new_name else 'Move'} this to {target}?", yes)
        stored.rename(store.database, new)
    print(f"Renamed {count(len(new), 'channel')}.")


@contextmanager
def _opened(db: str | None, config: Path | None) -> Iterator["Store"]:
    from unbraid.daemon.settings import load_settings

    with open_store(db or load_settings(config, []).storage.url) as store:
        yield store


def _chosen(store: "Store", channel: str | None, origin: str | None) -> dict[ChannelKey, str]:
    if channel is None and origin is None:
        raise InputError("give a channel, or an --origin")
    return find_each_channel([] if channel is None else [channel], store, origin)


def _confirm(store: "Store", titles: dict[ChannelKey, str], question: str, yes: bool) -> None:
    from unbraid.storage.channels import live

    if not live(store.database).isdisjoint(titles):
        say("warning: a connector will go on storing new chat under the name in its settings")
    if yes:
        return
    lines = _table(store, dict(list(titles.items())[:_SHOWN]))
    lines += [f"and {len(titles) - _SHOWN:,} more"] * (len(titles) > _SHOWN)
    print(*lines, f"{printable(question)} [y/N] ", sep="\n", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline()
    if not sys.stdin.isatty():
        print(file=sys.stderr)
    if answer.strip().lower() not in ("y", "yes"):
        raise InputError(
            "nothing was changed" + "; to go on without asking, add --yes" * (not answer)
        )


def _table(store: "Store", titles: dict[ChannelKey, str]) -> list[str]:
    from rich.cells import cell_len, set_cell_size

    from unbraid.storage.channels import extents
    from unbraid.threads.wording import dated

    rows = [["ORIGIN", "CHANNEL", "MESSAGES", "FIRST", "LAST"]]
    found = extents(store.database, titles)
    for key, title in titles.items():
        count, first, last = found[key]
        name = title if title == key.channel else f"{title} ({key.channel})"
        rows.append([*map(printable, [key.origin, name]), f"{count:8,}", dated(first), dated(last)])
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(set_cell_size, row, widths)).rstrip() for row in rows]
