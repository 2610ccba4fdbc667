"""`unbraid export`"""

from typing import Annotated

import typer

from unbraid.cli.options import Channel, Config, Db, find_channels
from unbraid.cli.output import Output, printing


def export(
    db: Db = None,
    channel: Channel = None,
    output: Annotated[Output, typer.Option(help="What to print.")] = Output.JSONL,
    config: Config = None,
) -> None:
    """Print the stored messages with their links, in order of arrival."""
    from unbraid.config.settings import load_settings
    from unbraid.storage.store import Store

    with Store(db or load_settings(config, []).storage.url, create=False) as store:
        names = {key.channel for key in find_channels(channel, store)} if channel else None
        with printing(output) as write:
            write(store.export(names))
