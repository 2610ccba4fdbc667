import sys

from unbraid.cli.options import Channel, Config, Db, Output, find_channels, open_output


def export(
    db: Db = None, channel: Channel = None, output: Output = "jsonl", config: Config = None
) -> None:
    """Print the stored messages with their links, in order of arrival."""
    from unbraid.daemon.settings import load_settings
    from unbraid.storage.store import Store

    write = open_output(output)
    with Store(db or load_settings(config, []).storage.url, create=False) as store:
        names = {key.channel for key in find_channels(channel, store)} if channel else None
        write(store.export(names), sys.stdout)
        sys.stdout.flush()
