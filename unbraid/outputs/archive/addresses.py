"""Where each page of an archive lies. People link to these addresses, so they must never change.

An address is relative to the archive's folder. It has only lower-case ASCII letters, digits and
hyphens between its slashes, so it is a safe file name on every system, and needs no escaping.
"""

import re
from hashlib import sha256

HOME, SEARCH, FEED, SITEMAP = "index.html", "search.html", "feed.xml", "sitemap.xml"
#: Matches the names of the folders that an archive can have at its top.
TOP_FOLDER = re.compile(r"search|[a-z0-9-]+-[0-9a-f]{8}")


def channel_folder(channel: str) -> str:
    """The digest separates names that differ only in case, or in characters that are left out."""
    words = "-".join(re.findall(r"[A-Za-z0-9]+", channel)).lower()[:40].strip("-")
    return f"{words or 'channel'}-{_digest(channel)[:8]}"


def channel_page(channel: str) -> str:
    return f"{channel_folder(channel)}/index.html"


def month_page(channel: str, month: str) -> str:
    """`month` is written as 2026-03."""
    return f"{channel_folder(channel)}/{month}.html"


def thread_page(channel: str, thread: str) -> str:
    """A channel's threads are spread over 256 folders, since large folders are slow."""
    digest = _digest(thread)
    return f"{channel_folder(channel)}/{digest[:2]}/{digest[2:18]}.html"


def nth_page(first: str, number: int) -> str:
    """Return the address of a page of a long thread or list. Pages count from 1."""
    return first if number == 1 else f"{first.removesuffix('.html')}-page-{number}.html"


def anchor(message_id: str) -> str:
    return f"m{_digest(message_id)[:10]}"


def _digest(name: str) -> str:
    return sha256(name.encode(errors="surrogatepass")).hexdigest()
