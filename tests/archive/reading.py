"""Builds archives for tests, and reads them as a browser or a crawler would."""

import json
from html.parser import HTMLParser
from urllib.parse import urldefrag, urljoin
from xml.etree import ElementTree

from unbraid.config.threads import ThreadSettings
from unbraid.outputs.archive.addresses import thread_page
from unbraid.outputs.archive.build import build
from unbraid.threads.queries import Threads

URL = "https://example.org/chat/"
HOSTILE = (
    "</script></title><img src=x onerror='window.hit=1'>\"><b>&amp; ]]> <!-- {{ 7*7 }} "
    "javascript:alert(1) \x01\ufffe\u202e"
)


def archive(store, out, *names, url=URL, **options):
    keys = [key for key in store.channels() if key.channel in (names or ["#help"])]
    queries = Threads(store, ThreadSettings(encoder="none"))
    return build(queries, {key: key.channel for key in keys}, out, url, **options)


def contents(out):
    found = (path for path in out.rglob("*") if path.is_file())
    return {path.relative_to(out).as_posix(): path.read_text("utf-8") for path in found}


def everything(out):
    return "\n".join(f"{address}\n{text}" for address, text in contents(out).items())


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text, self.data = [], "", None
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        if self.cdata_elem == "script":
            self.data = json.loads(data)
        else:
            self.text += data

    def values(self, name, tag=None):
        return [its[name] for each, its in self.tags if name in its and tag in (None, each)]


def page_of(out, thread, channel="#help"):
    return Page((out / thread_page(channel, thread)).read_text("utf-8"))


def locations(xml):
    return [each.text for each in ElementTree.fromstring(xml).findall(".//{*}loc")]


def check_links(out):
    """Every link must lead to a file and an anchor. Links and the sitemap must reach each page."""
    files = contents(out)
    pages = {address: Page(text) for address, text in files.items() if address.endswith(".html")}
    ids = {address: page.values("id") for address, page in pages.items()}

    def follow(address, link):
        url, fragment = urldefrag(urljoin(URL + address, link))
        assert url.startswith(URL), (address, link)
        target = url.removeprefix(URL) + "index.html" * url.endswith("/")
        assert target in files, (address, link)
        assert not fragment or ids[target].count(fragment) == 1, (address, link)
        return target

    reached, waiting = set(), {"index.html"}
    while waiting:
        reached.add(address := waiting.pop())
        links = list(_urls_in(pages[address].data))
        for _, attributes in pages[address].tags:
            link = attributes.get("href") or attributes.get("src") or attributes.get("action")
            if attributes.get("rel") == "canonical":
                assert follow(address, link) == address
            elif link and attributes.get("rel") != "nofollow ugc":
                assert not link.startswith(("/", "http")), (address, link)
                links.append(link)
        waiting |= {follow(address, link) for link in links} & pages.keys() - reached
    assert reached == pages.keys()

    mapped = [follow("sitemap.xml", each) for each in locations(files["sitemap.xml"])]
    if "<sitemapindex" in files["sitemap.xml"]:
        mapped = [follow(part, each) for part in mapped for each in locations(files[part])]
    assert sorted(mapped) == sorted(pages.keys() - {"search.html"})
    for link in ElementTree.fromstring(files["feed.xml"]).findall(".//{*}link"):
        follow("feed.xml", link.get("href"))


def _urls_in(data):
    if isinstance(data, dict):
        yield from filter(None, [data.get("url")])
        data = list(data.values())
    for each in data if isinstance(data, list) else []:
        yield from _urls_in(each)
