"""Listing, opening and searching threads, with 100,000 stored messages and with a million.

    python benchmarks/queries.py ubuntu-irc/train [POSTGRESQL_URL POSTGRESQL_URL]

The URLs are of two empty databases. The logs are threaded once, and stored over and over in ten
channels. The two sizes take turns, so that noise falls on both alike.
"""

import argparse
import statistics
import time
from contextlib import ExitStack
from functools import cache
from itertools import chain, cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from unbraid.config.threads import ThreadSettings
from unbraid.core.message import ChannelKey
from unbraid.formats.finding import find_logs
from unbraid.runtime.engine import link_all
from unbraid.scoring.models import load_model
from unbraid.storage.store import Store
from unbraid.threads.queries import Threads

SIZES = (100_000, 1_000_000)
KEY = ChannelKey("benchmark", "#0")
QUERIES = {
    "List 20 threads": lambda threads, _: threads.active(KEY, 20),
    "Open one": lambda threads, size: [threads.find(size // 2 + n) for n in range(0, 500, 25)],
    "Open questions": lambda threads, _: threads.open_questions(KEY),
    **{
        f"Search `{words}`": lambda threads, _, words=words: threads.search(KEY, words, 5)
        for words in ("the", "install driver", "grub", "thinkpad", "zirconium")
    },
}


def threaded(folder):
    model = load_model()
    for log in find_logs([folder])[:69]:
        yield [each for each in link_all(log.read(), model, model.deadline) if each.final]


def copy(log, number):
    names = KEY._asdict() | {"channel": f"#{number % 10}"}
    for each in log:
        message = replace(each.message, id=f"{number}.{each.message.id}", **names)
        parent, thread = each.parent and f"{number}.{each.parent}", f"{number}.{each.thread}"
        clock = number * 3600.0
        yield replace(each, message=message, parent=parent, thread=thread, clock=clock)


def fill(store, logs, size):
    copies = islice(chain.from_iterable(copy(log, n) for n, log in enumerate(cycle(logs))), size)
    while batch := list(islice(copies, 5000)):
        store.add(batch)
    if not store.database.file:
        store.database.maintain("VACUUM ANALYZE messages")  # as autovacuum would have


def compare(title, locations, logs):
    with ExitStack() as stack:
        stores = [stack.enter_context(Store(location)) for location in locations]
        for store, size in zip(stores, SIZES, strict=True):
            if not store.channels():
                fill(store, logs(), size)
        for name, query in QUERIES.items():
            times = {size: [] for size in SIZES}
            for _ in range(21):
                for store, size in zip(stores, SIZES, strict=True):
                    started = time.perf_counter()
                    query(Threads(store, ThreadSettings()), size)
                    ended = time.perf_counter()
                    times[size].append((ended - started) / (20 if name == "Open one" else 1))
            small, large = (1000 * statistics.median(times[size]) for size in SIZES)
            print(
                f"| {title} | {name} | {small:.1f} | {large:.1f} | {large / small:.1f} |",
                flush=True,
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("urls", nargs="*")
    arguments = parser.parse_args()
    logs = cache(lambda: list(threaded(arguments.data)))
    print("| | | 100,000 (ms) | A million (ms) | Ratio |")
    if arguments.urls:
        compare("PostgreSQL", arguments.urls, logs)
    with TemporaryDirectory() as folder:
        compare("SQLite", [f"{folder}/{size}.db" for size in SIZES], logs)


if __name__ == "__main__":
    main()
