"""Fills the templates. All chat passes through here on its way into HTML or XML."""

import re
from datetime import date
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from unbraid.core.message import UNPRINTABLE
from unbraid.outputs.archive import addresses
from unbraid.outputs.archive.folder import Folder
from unbraid.threads.wording import count

#: What XML forbids, and the control codes and marks that would disturb the text around them.
_UNWANTED = re.compile(rf"[{UNPRINTABLE.pattern[1:-1]}\ud800-\udfff\ufffe\uffff](?<![\t\n])")
#: A link ends at white space, at a quotation mark, and at the punctuation of Chinese or Japanese.
_LINK = re.compile(
    r"(?<![a-z0-9])[hH][tT][tT][pP][sS]?://[\w\[][^\s<>\"`\u201c\u201d\u3000-\u3011\uff01-\uff1f]*"
)
_OPENING = {")": "(", "]": "[", "}": "{"}


class Site:
    def __init__(self, folder: Folder, title: str, url: str, channels: dict[str, str]) -> None:
        """`url` ends with a slash, or is empty. `channels` maps their names to their titles."""
        self.folder, self.title, self.url, self.channels = folder, title, url, channels
        self._templates = Environment(
            loader=PackageLoader(__package__),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        self._templates.policies["json.dumps_kwargs"] = {"ensure_ascii": False}
        self._templates.filters |= {"day": day, "month": month, "count": count}
        self._templates.globals = {"site": self, "addresses": addresses}

    def write(self, address: str, template: str, **values: Any) -> None:
        root = "../" * address.count("/")
        text = self._templates.get_template(template).render(values, address=address, root=root)
        self.folder.write(address, readable(text))

    def link(self, address: str, root: str = "") -> str:
        """Return a page's absolute URL. Without the site's URL, it is relative, through `root`."""
        return self.url + address.removesuffix("index.html") if self.url else root + address


def readable(text: str) -> str:
    """Replace the characters that have no place in a page. Tabs and line breaks stay."""
    return _UNWANTED.sub(lambda found: "" if found[0] == "\r" else "\ufffd", text)


def with_links(text: str) -> Markup:
    """Escape a message, and make links of its http and https URLs."""
    if "://" not in text:
        return escape(text)
    parts, done = [], 0
    for found in _LINK.finditer(text):
        url = _without_punctuation(found[0])
        link = Markup('<a href="{0}" rel="nofollow ugc">{0}</a>').format(url)
        parts += [text[done : found.start()], link]
        done = found.start() + len(url)
    return Markup().join([*parts, text[done:]])


def _without_punctuation(url: str) -> str:
    """Leave out what ends the sentence, and any bracket that was opened before the URL."""
    unopened = {close: url.count(close) - url.count(start) for close, start in _OPENING.items()}
    end = len(url)
    while (last := url[end - 1]) in ".,;:!?'*" or unopened.get(last, 0) > 0:
        unopened[last] = unopened.get(last, 0) - 1
        end -= 1
    return url[:end]


def day(time: str) -> str:
    """Format the date of an ISO 8601 time."""
    return "Undated" if is_undated(time) else f"{int(time[8:10])} {month(time)}"


def month(time: str) -> str:
    return "Undated" if is_undated(time) else f"{date(2000, int(time[5:7]), 1):%B} {time[:4]}"


def is_undated(time: str) -> bool:
    """A log that has no date is stored as if it began on the first day of 1970."""
    return time.startswith("1970-01")
