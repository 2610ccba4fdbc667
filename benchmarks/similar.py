"""How often a reworded question finds its thread, and how long a query takes.

    unbraid replay everyday/train/*.raw.txt everyday/dev/*.raw.txt --db URL > /dev/null
    python benchmarks/similar.py recall URL everyday/train everyday/dev
    python benchmarks/similar.py speed EMPTY_URL ubuntu-irc/train everyday/train

A URL is of SQLite or PostgreSQL. Rewordings are the lines `LINE TEXT` of the files NAME.asked.txt.
"""

import argparse
import statistics
import time
from collections import Counter
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from sqlalchemy import select

from unbraid.core.message import ChannelKey
from unbraid.questions.search_text import MAX_CHARACTERS, clean
from unbraid.storage import similar
from unbraid.storage.store import Store
from unbraid.storage.tables import messages
from unbraid.threads.similar import ENCODER, SimilarFinder

TEXTS, ENCODED, LINES_PER_TEXT = 150_000, 800, 5
CHANNELS = [ChannelKey("benchmark", f"#{number}") for number in range(10)]
COMMON = [
    "how do I install ubuntu, it does not work and I just want to know what you would use",
    "ubuntu install not just use work try know like need but no yes ok thanks one all out up now",
    "what is the best way to do it and how can I get it to work",
    "ubuntu",
]
UNRELATED = [
    "How long should I boil an egg?",
    "Why does my glaze crack after the kiln cools?",
    "Which pedal do you press first when starting a manual car on a hill?",
    "Is it normal for a rabbit to stop eating hay?",
    "When should tomato seedlings be moved outdoors?",
    "Who won the battle of Waterloo?",
    "What gauge of strings suits a classical guitar?",
    "Can I take ibuprofen on an empty stomach?",
    "Quanto tempo o feijão precisa ficar de molho?",
    "Чем лучше утеплить деревянный дом на зиму?",
]


def rewordings(folder):
    """Yield each rewording with the channel and the id of the message that it rewords."""
    for path in sorted(folder.glob("*.asked.txt")):
        for line in path.read_text(encoding="utf-8").splitlines():
            yield path.name.removesuffix(".asked.txt"), *line.split(" ", 1)


def finders(store):
    yield "Words", SimilarFinder(store.database, "none")
    if (finder := SimilarFinder(store.database, "auto")).has_encoder:
        while finder.index_some():
            pass
        yield "Encoder", finder


def recall(store, folders):
    rows = store.database.read(select(messages.c["seq", "channel", "id", "thread", "text"]))
    thread_of = {row.seq: (row.channel, row.thread) for row in rows}
    number_of = {(row.channel, row.id): row.seq for row in rows}
    text_of = {(row.channel, row.id): row.text for row in rows}
    keys = store.channels()
    closes = "Close | Close, own thread | Close, other logs | Close, exact repeat"
    print(f"| | Set | Queries | First | In five | {closes} |")
    print("|---" * 9 + "|")
    for name, finder in finders(store):
        counts = {folder.name: Counter() for folder in folders}
        for folder in folders:
            for channel, line, text in rewordings(folder):
                own, matches = thread_of[number_of[channel, line]], finder.find(text, None, 50)
                threads = list(dict.fromkeys(thread_of[each.number] for each in matches))
                is_close = any(each.is_close for each in matches[:1])
                others = finder.find(text, [key for key in keys if key.channel != channel], 1)
                repeat = finder.find(text_of[channel, line], None, 1)
                counts[folder.name].update(
                    repeat=sum(each.is_close for each in repeat),
                    queries=1,
                    first=int(own in threads[:1]),
                    five=int(own in threads[:5]),
                    close=int(is_close),
                    own=int(is_close and own == threads[0]),
                    others=sum(each.is_close for each in others),
                )
        for label, count in (counts | {"all": sum(counts.values(), Counter())}).items():
            queries = count["queries"]
            cells = (
                f"{count[each]} ({count[each] / queries:.1%})"
                for each in ("first", "five", "close", "own", "others", "repeat")
            )
            print(f"| {name} | {label} | {queries} | {' | '.join(cells)} |")
        unrelated = [finder.find(text, None, 5) for text in UNRELATED]
        close = sum(each.is_close for found in unrelated for each in found)
        print(f"| {name} | unrelated | matches: {[*map(len, unrelated)]}, close: {close} |")


def fill(store, folder):
    """Index runs of a corpus's lines. Encoding all would take an hour, so vectors are reused."""
    from unbraid.threads.meaning import Meanings

    logs = (path.read_text(errors="replace") for path in sorted(folder.glob("*.ascii.txt")))
    lines = [line.split("> ", 1)[1] for log in logs for line in log.split("\n") if "> " in line]
    runs = (" ".join(lines[at : at + LINES_PER_TEXT]) for at in cycle(range(len(lines))))
    texts = dict(enumerate(islice(filter(None, map(clean, runs)), TEXTS), start=1))
    texts = {number: text[:MAX_CHARACTERS] for number, text in texts.items()}
    pages = [range(start, start + 500) for start in range(1, TEXTS, 500)]
    started = time.perf_counter()
    for page, key in zip(pages, cycle(CHANNELS)):
        with store.database.writing() as connection:
            similar.write_texts(connection, key, {number: texts[number] for number in page})
    print(f"Words: {TEXTS / (time.perf_counter() - started):.0f} texts a second")

    started, meanings = time.perf_counter(), Meanings()
    print(f"Encoder: loaded in {time.perf_counter() - started:.1f} s")
    started, sample = time.perf_counter(), list(texts.values())[:: TEXTS // ENCODED][:ENCODED]
    vectors = np.concatenate([meanings.encode(sample[n : n + 16]) for n in range(0, ENCODED, 16)])
    print(f"Encoder: {ENCODED / (time.perf_counter() - started):.0f} texts a second")
    random = np.random.default_rng(0)
    for page in pages:
        noisy = random.normal(random.choice(vectors, len(page)), 0.02)
        packed = {n: (texts[n], *meanings.pack(n, v)) for n, v in zip(page, noisy, strict=True)}
        similar.write_vectors(store.database, ENCODER, packed)
    similar.purge(store.database)  # On PostgreSQL, this does what autovacuum soon would.


def speed(store, folders):
    corpus, *asked = folders
    if not similar.count_terms(store.database, [])[0]:
        fill(store, corpus)
    queries = [text for folder in asked for _, _, text in rewordings(folder)][::5]
    print("| | Channels | Median, ms | Slowest, ms | Slowest of common words, ms |")
    print("|---" * 5 + "|")
    for name, finder in finders(store):
        for label, channels in (("any", None), ("all ten", CHANNELS), ("one", CHANNELS[:1])):
            times = []
            for text in queries + COMMON:
                started = time.perf_counter()
                finder.find(text, channels, 5)
                times.append(1000 * (time.perf_counter() - started))
            figures = statistics.median(times), max(times), max(times[len(queries) :])
            print(f"| {name} | {label} | {' | '.join(f'{each:.0f}' for each in figures)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["recall", "speed"])
    parser.add_argument("database")
    parser.add_argument("folders", type=Path, nargs="+")
    options = parser.parse_args()
    with Store(options.database, create=options.measure == "speed") as store:
        (recall if options.measure == "recall" else speed)(store, options.folders)


if __name__ == "__main__":
    main()
