"""Builds the page as one HTML file, either for the server or with a log embedded in it."""

import base64
import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable
from importlib.resources import files
from string import Template
from typing import TextIO

from unbraid.core.errors import InputError
from unbraid.core.message import Assignment, ChannelKey, StoredMessage
from unbraid.threads.queries import questions_in
from unbraid.threads.thread import group

#: The most messages in a standalone page, since the browser must hold them all in memory.
MAX_MESSAGES = 200_000
_SCRIPTS = ("sources.js", "parts.js", "transcript.js", "app.js")


def render(log: object = None) -> str:
    """The page's security policy allows only its own script and style, and only its own server."""
    style, script = _read("style.css"), "\n".join(['"use strict";', *map(_read, _SCRIPTS)])
    policy = (
        f"default-src 'none'; script-src {_hash(script)}; style-src {_hash(style)}; "
        "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'"
    )
    data = json.dumps(log, separators=(",", ":")).replace("<", "\\u003c")
    return Template(_read("index.html")).substitute(
        policy=policy, style=style, script=script, log=data
    )


def write_standalone(assignments: Iterable[Assignment], out: TextIO) -> None:
    channels: defaultdict[ChannelKey, list[StoredMessage]] = defaultdict(list)
    try:
        for number, each in enumerate(assignments, 1):
            if number > MAX_MESSAGES:
                raise InputError(
                    f"one page holds up to {MAX_MESSAGES:,} messages; for more, use --db and "
                    "'unbraid serve'"
                )
            channels[each.message.key].append(StoredMessage(number, each))
    finally:  # The messages before a bad line are still written.
        out.write(render([_channel(key, messages) for key, messages in channels.items()]))


def _channel(key: ChannelKey, messages: list[StoredMessage]) -> dict[str, object]:
    threads = group(messages)
    latest_first = sorted(threads.values(), key=lambda thread: -thread.messages[-1].number)
    return key._asdict() | {
        "title": key.channel,
        "messages": [
            m.to_dict() | {"thread_number": threads[m.link.thread].number} for m in messages
        ],
        "threads": [
            each.to_dict() | {"is_conversation": each.is_conversation}
            for each in latest_first
            if each.shown
        ],
        "questions": [each.to_dict() for each in questions_in(messages)],
    }


def _read(name: str) -> str:
    return files(__name__).joinpath(name).read_text("utf-8")


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
