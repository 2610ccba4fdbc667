import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from urllib.parse import quote

import typer

from unbraid.cli.options import Config, Db, Origin, find_each_channel, open_store
from unbraid.cli.terminal import report_progress, say
from unbraid.core.errors import InputError
from unbraid.core.message import ChannelKey, called
from unbraid.outputs.escaping import printable

if TYPE_CHECKING:
    from unbraid.storage.store import Store

#: With longer URLs, a full sitemap could pass the 50 MB that search engines read.
_MAX_URL = 500


def archive(
    channel: Annotated[
        list[str], typer.Option(metavar="NAME", help="Publish this channel. Repeatable.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write the site to.")],
    origin: Origin = None,
    url: Annotated[
        str | None,
        typer.Option("--url", metavar="URL", help="Where the folder will be, for search engines."),
    ] = None,
    title: Annotated[
        str | None, typer.Option(metavar="TEXT", help="The site's name. [default: the channels']")
    ] = None,
    db: Db = None,
    config: Config = None,
) -> None:
    """Write the conversations of some channels as a static site, or bring one up to date."""
    from unbraid.daemon.settings import load_settings
    from unbraid.outputs.archive.build import archived_channels, build
    from unbraid.threads.queries import Threads
    from unbraid.threads.wording import count

    base, settings = "" if url is None else _base_url(url), load_settings(config, [])
    with open_store(db or settings.storage.url) as store:
        channels = _find(channel, store, origin, archived_channels(out))
        queries = Threads(store, settings.threads)
        conversations, folder = build(queries, channels, out, base, title, report_progress)
    if folder.skipped:
        files = f"{count(len(folder.skipped), 'file')}, such as {out / folder.skipped[0]}"
        say(f"warning: did not replace what Unbraid has not written: {files}")
    if not base:
        say("without --url, the sitemap and the feed have relative links, which crawlers refuse")
    changes = f"{folder.written:,} written, {folder.unchanged:,} unchanged"
    where = printable(str(out / "index.html"))
    print(f"Archived {count(conversations, 'conversation')} at {where}.")
    print(f"Files: {changes}, {folder.removed:,} removed.")


def _find(
    names: list[str], store: "Store", origin: str | None, archived: dict[ChannelKey, str]
) -> dict[ChannelKey, str]:
    """Also accept an archived channel that has no messages left, so that its pages are removed."""
    titles = store.titles()
    stored = {key: titles.get(key, key.channel) for key in store.channels()}
    known = {key: title for key, title in (archived | stored).items() if origin in (None, key[0])}
    emptied: dict[ChannelKey, str] = {}
    others = []
    for name in names:
        if (keys := called(name, known)) and stored.keys().isdisjoint(keys):
            say(f"warning: {name} has no messages any more, so its part of the archive is empty")
            emptied |= {key: known[key] for key in keys}
        else:
            others.append(name)
    return emptied | (find_each_channel(others, store, origin) if others else {})


def _base_url(url: str) -> str:
    """Return the URL of the site's folder, with a slash at its end."""
    parts = re.fullmatch(r"(?i)(https?://(?:[\w.-]+|\[[0-9a-f:]+\])(?::\d+)?)(/[^?#]*)?", url)
    if not parts or not url.isprintable():
        raise InputError("--url must be the address of a folder, such as https://example.org/chat/")
    path = quote((parts[2] or "").removesuffix("/index.html").rstrip("/"), safe="/%~:@+,=")
    if len(base := f"{parts[1]}{path}/") > _MAX_URL:
        raise InputError(f"--url may have up to {_MAX_URL} characters")
    return base
