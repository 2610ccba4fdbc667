"""`unbraid export`"""

from typing import Annotated

import typer

from unbraid.cli.output import Output, printer
from unbraid.core.errors import InputError


def export(
    db: Annotated[str, typer.Option(metavar="URL", help="The database.")] = "sqlite:///unbraid.db",
    channel: Annotated[str | None, typer.Option(metavar="C", help="Only this channel.")] = None,
    output: Annotated[Output, typer.Option(help="What to print.")] = Output.JSONL,
) -> None:
    """Print the stored messages with their links, in order of arrival."""
    from unbraid.storage.store import Store

    with Store(db, create=False) as store:
        wanted = None
        if channel is not None:
            names = sorted({key.channel for key in store.channels()})
            alike = [name for name in names if name.lower() == channel.lower()]
            wanted = [channel] if channel in names else alike
            if not wanted:
                listed = ", ".join(names[:10]) + ", …" * (len(names) > 10)
                raise InputError(f"no channel {channel} in the database; it has {listed or 'none'}")
        printer(output)(store.export(wanted))
