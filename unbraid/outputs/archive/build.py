"""Brings an archive up to date. Every run makes every file anew, and writes those that differ."""

import json
import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from unbraid.core.errors import InputError
from unbraid.core.message import ChannelKey
from unbraid.outputs.archive import addresses
from unbraid.outputs.archive.catalog import Catalog
from unbraid.outputs.archive.conversation import has_page, read_conversation, write_conversation
from unbraid.outputs.archive.folder import Folder, is_ours, locked
from unbraid.outputs.archive.lists import write_lists
from unbraid.outputs.archive.search import write_index
from unbraid.outputs.archive.site import Site
from unbraid.storage import queries as stored
from unbraid.storage.disk import temporary_error
from unbraid.threads.queries import Threads
from unbraid.threads.whole import whole_threads

#: This file names the archive's channels, for a run that no longer finds one in the database.
_CHANNELS = "channels.txt"
_STATIC = ("style.css", "search.js", "icon.svg")
_AT_TOP = (addresses.HOME, addresses.SEARCH, addresses.FEED, addresses.SITEMAP, _CHANNELS, *_STATIC)

#: Takes the name of a task, and makes the function that is told how much of it is done.
Reporter = Callable[[str], Callable[[int, int], None]]


class Built(NamedTuple):
    conversations: int
    #: It has the counts of the files.
    folder: Folder


def build(
    queries: Threads,
    channels: dict[ChannelKey, str],
    out: Path,
    url: str = "",
    title: str | None = None,
    report: Reporter = lambda _: lambda *_: None,
) -> Built:
    """`channels` maps them to their titles. `url` ends with a slash, or is empty."""
    channels = dict(sorted(channels.items(), key=lambda each: (each[1].casefold(), each[0])))
    titles = {key.channel: name for key, name in channels.items()}
    if len(titles) < len(channels):
        raise InputError("two of these channels have the same id; archive each origin by itself")
    # With no name, SQLite makes a file that vanishes with the process, even if that is killed.
    with locked(out), closing(sqlite3.connect("")) as scratch:
        try:
            folder, catalog = Folder(out, scratch), Catalog(scratch)
            if not is_ours(out, _CHANNELS):
                folder.refuse_others(_AT_TOP)
            folder.write(_CHANNELS, json.dumps([[*key, name] for key, name in channels.items()]))
            for name in _STATIC:
                folder.write(name, (files(__package__) / "static" / name).read_text("utf-8"))
            site = Site(folder, title or f"{', '.join(titles.values())} archive", url, titles)
            count = _write_conversations(site, catalog, queries, list(channels), report)
            write_index(site, catalog, scratch, report("indexing pages"))
            site.write(addresses.SEARCH, "search.html")
            write_lists(site, catalog)
            folder.remove_the_rest()
        except sqlite3.OperationalError as error:
            raise temporary_error(error) from None
    return Built(count, folder)


def archived_channels(out: Path) -> dict[ChannelKey, str]:
    """Return the channels of the archive that is in a folder, if there is one."""
    if is_ours(out, _CHANNELS):
        with suppress(ValueError, TypeError):
            listed = json.loads((out / _CHANNELS).read_bytes().splitlines()[0])
            return {ChannelKey(origin, channel): title for origin, channel, title in listed}
    return {}


def _write_conversations(
    site: Site, catalog: Catalog, queries: Threads, keys: list[ChannelKey], report: Reporter
) -> int:
    on_progress, done, count = report("archiving messages"), 0, 0
    total = sum(stored.count(queries.database, key) for key in keys)

    def advance(messages: int) -> None:
        nonlocal done
        done += messages
        on_progress(min(done, total), total)

    for key in keys:
        for whole in whole_threads(queries, key, has_page, advance):
            conversation = read_conversation(whole)
            count += bool(conversation.messages)
            for entry, terms in write_conversation(site, conversation):
                catalog.add(entry, terms)
    return count
