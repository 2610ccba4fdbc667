from unbraid.cli.options import Channels, Config, Db, Origin, find_visible, open_store
from unbraid.cli.terminal import say
from unbraid.extras import require


def mcp(
    db: Db = None, channel: Channels = None, origin: Origin = None, config: Config = None
) -> None:
    """Give an AI assistant read-only tools, over MCP on standard input and output."""
    require("mcp", "unbraid mcp", "mcp")
    from unbraid.assistant.server import Server
    from unbraid.assistant.tools import Tools
    from unbraid.daemon.logs import configure_logging
    from unbraid.daemon.settings import load_settings
    from unbraid.threads.queries import Threads

    settings = load_settings(config, [])
    configure_logging()
    with open_store(db or settings.storage.url) as store:
        visible = find_visible(channel, store, origin)
        if not channel:
            place = "the database" if origin is None else origin
            say(f"the assistant can read every channel of {place}; to limit it, give --channel")
        Server(Tools(Threads(store, settings.threads), visible)).run("stdio")
