"""Writes the pages that lead to conversations: for people, for search engines and for feeds."""

from collections.abc import Iterator
from itertools import chain, islice
from math import ceil
from uuid import NAMESPACE_URL, uuid5

from unbraid.outputs.archive import addresses
from unbraid.outputs.archive.catalog import Catalog
from unbraid.outputs.archive.site import Site

CONVERSATIONS_PER_PAGE = 100
#: The sitemap protocol allows no more in one file.
MAX_SITEMAP_URLS = 50_000
_LATEST, _FEED_ENTRIES = 20, 50

#: A page's address, and the time of its last change if that is known.
Location = tuple[str, str | None]


def write_lists(site: Site, catalog: Catalog) -> None:
    listed, totals = [addresses.HOME], {}
    for channel in site.channels:
        months = [each for each in catalog.months(channel) if each.conversations]
        totals[channel] = sum(each.conversations for each in months)
        listed.append(address := addresses.channel_page(channel))
        latest = catalog.latest(_LATEST, channel)
        site.write(address, "channel.html", channel=channel, months=months, entries=latest)
        for month, conversations in months:
            listed += _write_month(site, catalog, channel, month, conversations)
    site.write(addresses.HOME, "home.html", totals=totals, entries=catalog.latest(_LATEST))
    _write_feed(site, catalog)
    _write_sitemaps(site, catalog, listed)


def _write_month(
    site: Site, catalog: Catalog, channel: str, month: str, conversations: int
) -> Iterator[str]:
    first_page, entries = addresses.month_page(channel, month), catalog.in_month(channel, month)
    pages = ceil(conversations / CONVERSATIONS_PER_PAGE)
    for page in range(1, pages + 1):
        site.write(
            address := addresses.nth_page(first_page, page),
            "month.html",
            channel=channel,
            month=month,
            entries=list(islice(entries, CONVERSATIONS_PER_PAGE)),
            first_page=first_page,
            page=page,
            pages=pages,
        )
        yield address


def _write_feed(site: Site, catalog: Catalog) -> None:
    """The ids do not depend on the site's URL, so an archive can move without repeating entries."""
    entries = catalog.latest(_FEED_ENTRIES)
    site.write(
        addresses.FEED,
        "feed.xml",
        id=uuid5(NAMESPACE_URL, " ".join(map(addresses.channel_folder, site.channels))).urn,
        updated=max((entry.updated for entry in entries), default="1970-01-01T00:00:00Z"),
        entries=[(uuid5(NAMESPACE_URL, entry.address).urn, entry) for entry in entries],
    )


def _write_sitemaps(site: Site, catalog: Catalog, listed: list[str]) -> None:
    conversations = ((entry.address, entry.updated) for entry in catalog.pages())
    locations: Iterator[Location] = chain(conversations, ((each, None) for each in listed))
    total = catalog.count() + len(listed)
    if total <= MAX_SITEMAP_URLS:
        site.write(addresses.SITEMAP, "sitemap.xml", locations=locations)
        return
    size = MAX_SITEMAP_URLS // 5  # With smaller parts, a new day rewrites less.
    parts = [f"sitemap-{number + 1}.xml" for number in range(ceil(total / size))]
    for part in parts:
        site.write(part, "sitemap.xml", locations=islice(locations, size))
    site.write(addresses.SITEMAP, "sitemaps.xml", parts=parts)
