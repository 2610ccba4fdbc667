"""The page, as one file: served as it is, or with a log inside it."""

import base64
import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable
from importlib.resources import files
from string import Template

from unbraid.core.errors import InputError
from unbraid.core.message import Assignment, ChannelKey, StoredMessage
from unbraid.threads.queries import questions_in
from unbraid.threads.thread import group

#: In one file. A browser has to hold them all.
MAX_MESSAGES = 200_000
_SCRIPTS = ("sources.js", "parts.js", "transcript.js", "app.js")


def render(log: object = None) -> str:
    """Its policy lets no script or style run but these, and lets it talk only to its own server."""
    style, script = _read("style.css"), "\n".join(['"use strict";', *map(_read, _SCRIPTS)])
    policy = (
        f"default-src 'none'; script-src {_hash(script)}; style-src {_hash(style)}; "
        "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'"
    )
    data = json.dumps(log, separators=(",", ":")).replace("<", "\\u003c")
    return Template(_read("index.html")).substitute(
        policy=policy, style=style, script=script, log=data
    )


class StandalonePage:
    """Gathers assignments for one file."""

    def __init__(self) -> None:
        self._channels: defaultdict[ChannelKey, list[StoredMessage]] = defaultdict(list)
        self._count = 0

    def add(self, assignments: Iterable[Assignment]) -> None:
        for each in assignments:
            self._count += 1
            if self._count > MAX_MESSAGES:
                raise InputError(
                    f"one page holds up to {MAX_MESSAGES:,} messages; for more, use --db and "
                    "'unbraid serve'"
                )
            self._channels[each.message.key].append(StoredMessage(self._count, each))

    def render(self) -> str:
        return render([_channel(key, messages) for key, messages in self._channels.items()])


def _channel(key: ChannelKey, messages: list[StoredMessage]) -> dict[str, object]:
    threads = group(messages)
    latest_first = sorted(threads.values(), key=lambda thread: -thread.messages[-1].number)
    return key._asdict() | {
        "title": key.channel,
        "messages": [
            p.to_dict() | {"thread_number": threads[p.link.thread].number} for p in messages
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
