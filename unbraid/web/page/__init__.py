"""Builds the page as one HTML file, either for the server or with a log embedded in it."""

import base64
import hashlib
import json
from collections.abc import Iterable
from importlib.resources import files
from string import Template
from tempfile import TemporaryDirectory
from typing import TextIO

from unbraid.config.threads import ThreadSettings
from unbraid.core.errors import InputError
from unbraid.core.message import Assignment, ChannelKey
from unbraid.storage.queries import page
from unbraid.storage.store import Store
from unbraid.threads.period import Period
from unbraid.threads.queries import EVER, Threads
from unbraid.threads.stats import stats_of

#: The most messages in a standalone page, since the browser must hold them all in memory.
MAX_MESSAGES = 200_000
_BATCH = 500
#: They are joined into one script, in this order.
_SCRIPTS = (
    "view format sources places parts transcript chat lists stats actions layout input visit app"
)


def render(log: object = None) -> str:
    """The page's security policy allows only its own script and style, and only its own server."""
    style, script = (
        _read("style.css"),
        "\n".join(['"use strict";', *(_read(f"{n}.js") for n in _SCRIPTS.split())]),
    )
    policy = (
        f"default-src 'none'; script-src {_hash(script)}; style-src {_hash(style)}; "
        "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'"
    )
    data = json.dumps(log, separators=(",", ":")).replace("<", "\\u003c")
    return Template(_read("index.html")).substitute(
        policy=policy, style=style, script=script, log=data
    )


def write_standalone(assignments: Iterable[Assignment], out: TextIO) -> None:
    taken: list[Assignment] = []
    try:
        for each in assignments:
            if len(taken) == MAX_MESSAGES:
                raise InputError(
                    f"one page holds up to {MAX_MESSAGES:,} messages; for more, use --db and "
                    "'unbraid serve'"
                )
            taken.append(each)
    finally:  # The messages before a bad line are still written.
        out.write(render(_channels(taken)))


def _channels(assignments: list[Assignment]) -> list[dict[str, object]]:
    """Find the threads and questions as the server would, by way of a temporary database."""
    with TemporaryDirectory() as folder, Store(f"{folder}/page.db") as store:
        for start in range(0, len(assignments), _BATCH):
            store.add(assignments[start : start + _BATCH])
        queries = Threads(store, ThreadSettings())
        keys = dict.fromkeys(each.message.key for each in assignments)
        return [_channel(queries, key) for key in keys]


def _channel(queries: Threads, key: ChannelKey) -> dict[str, object]:
    messages = page(queries.database, key, MAX_MESSAGES, None, 0)
    thread_of = queries.threads_of(messages)
    threads = {thread.id: thread for thread in thread_of.values()}
    numbers = {each.message.id: each.number for each in messages}
    return key._asdict() | {
        "title": key.channel,
        "messages": [m.to_dict() | {"thread_number": thread_of[m.number].number} for m in messages],
        "threads": [
            each.to_dict()
            | {"is_conversation": each.is_conversation, "last_number": each.last_number}
            for each in threads.values()
            if each.size
        ],
        "outcomes": [
            each._asdict() | {"answer_number": numbers.get(each.answer or "")}
            for each in queries.outcomes(messages).values()
        ],
        "stats": {
            by: [each.to_dict() for each in stats_of(queries, key, by, None, None)] for by in Period
        },
        "questions": [each.to_dict() for each in queries.open_questions(key, EVER)],
    }


def _read(name: str) -> str:
    return files(__name__).joinpath(name).read_text("utf-8")


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
