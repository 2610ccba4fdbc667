"""Queries and their routes, with 100,000 stored messages and with a million.

    python benchmarks/queries.py ubuntu-irc/train [URL URL]

The URLs are of two databases, which are filled if they are empty. The default is two temporary
SQLite files. The logs are threaded once, and stored over and over in one channel, whose latest
thread has a twentieth of the messages. The two sizes take turns, so that noise falls on both alike.
With the `semantic` extra, `similar` is timed with the encoder too. To encode every text would take
hours, so a sample's vectors are reused with noise.
"""

import argparse
import gc
import statistics
import time
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import chain, cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from fastapi.testclient import TestClient
from msgspec.structs import replace

from unbraid.config.threads import ThreadSettings
from unbraid.core.message import ChannelKey
from unbraid.formats.finding import find_logs
from unbraid.runtime.engine import link_all
from unbraid.scoring.models import load_model
from unbraid.storage import similar
from unbraid.storage.bulk import update_each
from unbraid.storage.store import Store
from unbraid.storage.tables import similar_texts
from unbraid.threads.catch_up import catch_up
from unbraid.threads.queries import Threads
from unbraid.threads.similar import ENCODER
from unbraid.web.app import create_app
from unbraid.web.events import Events
from unbraid.web.reader import Reader

SIZES = (100_000, 1_000_000)
KEY = ChannelKey("benchmark", "#help")
START = datetime(2020, 1, 1, tzinfo=UTC)
#: A message comes this often, so that the last day, which `open` lists, has 2,880 of them.
INTERVAL = timedelta(seconds=30)
SIMILAR = "similar?q=how+do+I+get+my+wireless+card+to+work+after+the+upgrade"
ROUTES = [
    "threads",
    "threads/{size}?limit=100",
    "questions",
    "stats",
    "stats?by=day",
    SIMILAR,
    *(f"search?q={words}" for words in ("the", "install+driver", "zirconium")),
]


def threaded(folder):
    model = load_model()
    for log in find_logs([folder])[:69]:
        yield [each for each in link_all(log.read(), model, model.deadline) if each.final]


def copies(logs, size):
    numbered = chain.from_iterable(((n, each) for each in log) for n, log in enumerate(cycle(logs)))
    last_long = None
    for place, (copy, each) in enumerate(islice(numbered, size)):
        when = START + place * INTERVAL
        message = replace(each.message, id=f"{copy}.{each.message.id}", time=when, **KEY._asdict())
        parent, thread = each.parent and f"{copy}.{each.parent}", f"{copy}.{each.thread}"
        each = replace(each, message=message, parent=parent, thread=thread, clock=when.timestamp())
        if place >= 0.9 * size and place % 2:
            link = (last_long.message.id, last_long.thread) if last_long else (None, message.id)
            each = last_long = replace(each, parent=link[0], thread=link[1])
        yield each


def fill(store, logs, size):
    rest, started = copies(logs, size), time.perf_counter()
    while batch := list(islice(rest, 500)):
        store.add(batch)
    print(f"Stored {size:,} messages at {size / (time.perf_counter() - started):,.0f} a second.")
    if not store.database.file:
        store.database.maintain("VACUUM ANALYZE")  # as autovacuum would have


def fill_vectors(store):
    from unbraid.threads.meaning import Meanings

    meanings, random = Meanings(), np.random.default_rng(0)
    if texts := similar.unencoded(store.database, ENCODER, max(SIZES)):
        sample = meanings.encode(random.choice(list(texts.values()), 200).tolist())
        noisy = zip(texts, random.normal(random.choice(sample, len(texts)), 0.02), strict=True)
        rows = [(ENCODER, *meanings.pack(number, vector), number) for number, vector in noisy]
        with store.database.writing() as connection:
            update_each(connection, similar_texts, ("encoder", "code", "vector", "number"), rows)
        similar.purge(store.database)


def queries(store, size):
    if (threads := Threads(store, ThreadSettings())).finder.has_encoder:
        fill_vectors(store)
        yield from (("With the encoder", query) for _, query in routes(store, threads, [SIMILAR]))
    threads = Threads(store, ThreadSettings(encoder="none"))
    yield from routes(store, threads, [each.format(size=size) for each in ROUTES])
    person = next(threads.messages(threads.find(size), size - 3000)).message
    yield "Catch up", lambda: catch_up(threads, person, 0, 6)


def routes(store, threads, paths):
    reader = Reader(store, threads)
    client = TestClient(create_app(reader, Events(reader), None))
    for route in paths:
        url = f"/api/v1/{route}{'&' if '?' in route else '?'}channel=%23help"
        yield f"`/{route[:24]}`", lambda url=url: client.get(url).raise_for_status()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("urls", nargs="*")
    arguments = parser.parse_args()
    gc.set_threshold(50_000)  # as the `unbraid` command does
    logs = cache(lambda: list(threaded(arguments.data)))
    with ExitStack() as stack:
        folder = stack.enter_context(TemporaryDirectory())
        locations = arguments.urls or [f"{folder}/{size}.db" for size in SIZES]
        stores = {n: stack.enter_context(Store(at)) for n, at in zip(SIZES, locations, strict=True)}
        for size, store in stores.items():
            if not store.channels():
                fill(store, logs(), size)
        print("| | 100,000 (ms) | A million (ms) | Ratio |")
        for pair in zip(*(queries(store, size) for size, store in stores.items()), strict=True):
            times = [], []
            for _ in range(11):
                for taken, (_, query) in zip(times, pair, strict=True):
                    started = time.perf_counter()
                    query()
                    taken.append(1000 * (time.perf_counter() - started))
            small, large = map(statistics.median, times)
            print(f"| {pair[0][0]} | {small:.0f} | {large:.0f} | {large / small:.1f} |", flush=True)


if __name__ == "__main__":
    main()
