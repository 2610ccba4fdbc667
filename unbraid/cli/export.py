import sys

from unbraid.cli.options import Channels, Config, Db, Output, find_channels, open_output, open_store


def export(
    db: Db = None, channel: Channels = None, output: Output = "jsonl", config: Config = None
) -> None:
    """Print the stored messages with their links, in order of arrival."""
    from unbraid.daemon.settings import load_settings

    write = open_output(output)
    with open_store(db or load_settings(config, []).storage.url) as store:
        names = {key.channel for key in find_channels(channel, store)} if channel else None
        write(store.export(names), sys.stdout)
        sys.stdout.flush()
