"""Escapes chat, so that it stays plain text in Markdown."""

import re

from unbraid.core.message import UNPRINTABLE

#: These characters can start markup, an entity, an emoji, a mention or an automatic link.
_MARKUP = re.compile(r"[\\`*_{}\[\]<>#|~$&@!]|:(?=\S)|(?<=www)\.", re.IGNORECASE)
#: At the start of a line, these also make a list, a rule or the underline of a heading.
_BLOCK_MARK = re.compile(r"^(?:([0-9]+)(?=[.)])|(?=[-+=:]))")


def as_markdown(text: str) -> str:
    """Escape chat so that, within a line of Markdown, it stays plain text."""
    return _MARKUP.sub(r"\\\g<0>", UNPRINTABLE.sub(" ", text))


def as_markdown_lines(text: str, margin: str) -> str:
    """Escape chat and keep its line breaks. Each line after the first starts with the `margin`."""
    lines = []
    for line in text.expandtabs(4).splitlines():
        escaped = as_markdown(line).rstrip()
        words = escaped.lstrip()
        # Markdown would drop ordinary spaces, which matter in pasted code.
        lines.append("\xa0" * (len(escaped) - len(words)) + _BLOCK_MARK.sub(r"\1\\", words))
    while lines and not lines[-1]:
        lines.pop()
    return f"\\\n{margin}".join(lines)
