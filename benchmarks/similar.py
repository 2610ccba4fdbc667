"""How often a reworded question finds its thread.

    unbraid replay everyday/train/*.raw.txt everyday/dev/*.raw.txt --db URL > /dev/null
    python benchmarks/similar.py URL everyday/train everyday/dev

A URL is of SQLite or PostgreSQL. Rewordings are the lines `LINE TEXT` of the files NAME.asked.txt.
"""

import argparse
from collections import Counter
from pathlib import Path

from sqlalchemy import select

from unbraid.config.threads import ThreadSettings
from unbraid.storage.store import Store
from unbraid.storage.tables import messages
from unbraid.threads.asked_before import asked_before
from unbraid.threads.queries import Threads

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


def ways(store):
    yield "Words", Threads(store, ThreadSettings(encoder="none"))
    if (threads := Threads(store, ThreadSettings())).finder.has_encoder:
        while threads.finder.index_some():
            pass
        yield "Encoder", threads


def recall(store, folders):
    rows = store.database.read(select(messages.c["seq", "channel", "id", "thread", "text"]))
    thread_of = {row.seq: (row.channel, row.thread) for row in rows}
    number_of = {(row.channel, row.id): row.seq for row in rows}
    text_of = {(row.channel, row.id): row.text for row in rows}
    keys = store.channels()
    closes = "Close | Close, own thread | Close, other logs | Close, exact repeat"
    print(f"| | Set | Queries | First | In five | {closes} |")
    print("|---" * 9 + "|")
    for name, queries in ways(store):
        finder = queries.finder
        counts = {folder.name: Counter() for folder in folders}
        for folder in folders:
            for channel, line, text in rewordings(folder):
                own, matches = (
                    thread_of[number_of[channel, line]],
                    asked_before(queries, text, None, 5),
                )
                threads = [thread_of[each.match.number] for each in matches]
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
            total = count["queries"]
            cells = (
                f"{count[each]} ({count[each] / total:.1%})"
                for each in ("first", "five", "close", "own", "others", "repeat")
            )
            print(f"| {name} | {label} | {total} | {' | '.join(cells)} |")
        unrelated = [finder.find(text, None, 5) for text in UNRELATED]
        close = sum(each.is_close for found in unrelated for each in found)
        print(f"| {name} | unrelated | matches: {[*map(len, unrelated)]}, close: {close} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("database")
    parser.add_argument("folders", type=Path, nargs="+")
    options = parser.parse_args()
    with Store(options.database, create=False) as store:
        recall(store, options.folders)


if __name__ == "__main__":
    main()
