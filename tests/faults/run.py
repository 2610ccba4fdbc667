"""Streams chat into PostgreSQL while killing each process, and checks that the result is unchanged.

python -m tests.faults.run kafka --corpus ubuntu-irc/train
"""

import argparse
import time
from contextlib import ExitStack, suppress
from datetime import timedelta
from itertools import chain, islice, zip_longest
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from msgspec.structs import replace
from sqlalchemy import text

from tests.chat import random_chat
from tests.faults.feeds import FEEDS, KafkaFeed
from tests.servers.daemon import Daemon
from tests.servers.postgres import Postgres
from tests.servers.process import eventually
from tests.servers.slack import TOKENS
from tests.storage.test_derived import every_column, refill
from unbraid.core.errors import StorageError
from unbraid.formats.finding import find_logs
from unbraid.runtime.replay import Replay
from unbraid.scoring.models import load_model
from unbraid.storage.store import Store

#: Times are whole minutes, so with this wait the wall clock needs 59 s of silence to make a link
#: final. Finalising by the wall clock is correct, but would differ from the replay.
MAX_WAIT = 179


def make_chat(count, channels, corpus=None, seed=0):
    """Return `count` messages, from each channel in turn. Each channel joins several logs."""
    logs, chats = find_logs([corpus]) if corpus else [], []
    for number in range(channels):
        share = count // channels + (number < count % channels)
        if corpus:
            lines = islice(chain.from_iterable(log.read() for log in logs[number::channels]), share)
            chat = [replace(line, id=str(place)) for place, line in enumerate(lines)]
        else:
            lines = random_chat(share, seed + number)
            chat = [replace(line, time=line.time.replace(second=0)) for line in lines]
        chats.append([replace(message, channel=f"C{number}") for message in chat])
    return [message for turn in zip_longest(*chats) for message in turn if message]


def count(store, condition="true"):
    """Count stored messages. Return -1 while the pool recovers from a restart of the server."""
    with suppress(StorageError):
        return store.database.read(text(f"SELECT count(*) FROM messages WHERE {condition}"))[0][0]
    return -1


def wait_for(store, condition, target):
    """Wait for `target` messages to meet the condition. Fail only if the count stops rising."""
    reached = -1

    def has_risen():
        time.sleep(0.1)
        return count(store, condition) > reached

    while reached < target:
        eventually(has_risen, f"{target:,} messages with {condition}, at {reached:,}")
        reached = count(store, condition)


def fault_run(platform, chat, kills, seed, folder, report=print):
    random = Random(seed)
    # A message a day later ends every wait in its channel, so that no idle timer has to.
    day_after = max(message.time for message in chat) + timedelta(days=1)
    last = {message.channel: message for message in chat}.values()
    closers = [replace(each, id="end", time=day_after, reply_to=None) for each in last]
    with ExitStack() as stack:
        postgres, feed = stack.enter_context(Postgres()), FEEDS[platform](folder, stack)
        messages, url = feed.adapt(chat + closers), postgres.new_database()
        store, daemons = stack.enter_context(Store(url)), []

        def start(tables):
            daemons.append(Daemon(folder, ["--db", url, "--max-wait", MAX_WAIT], TOKENS, tables))
            stack.callback(daemons[-1].kill)
            return daemons[-1]

        first = start(feed.tables())
        first.logged(feed.ready)
        faults = _plan(feed, kills, random)
        cuts = [len(messages) * step // (2 * len(faults)) for step in range(2 * len(faults) + 1)]
        for step, fault in enumerate(faults):
            begin, middle, end = cuts[2 * step :][:3]
            feed.send(messages[begin:middle])
            target = random.randrange(
                begin, middle
            )  # cause the fault while this part is in progress
            wait_for(store, "stage != 'received'", target)
            time.sleep(random.uniform(0, 0.3))
            report(f"{fault}: {count(store):,} stored, {count(store, _FINAL):,} final")
            if fault == "SIGKILL":
                first.kill()
            elif fault == "database crash":
                postgres.kill()
            elif fault == "broker restart":
                feed.stop_broker(first)
                feed.broker.start()
            elif fault == "second daemon joins":
                second = start(feed.tables(name="kafka"))
                assert second.logged("assigned")["partitions"]
            else:
                second.stop()
            feed.send(messages[middle:end])
            if fault == "SIGKILL":
                first = start(feed.tables())
            elif fault == "database crash":
                postgres.start()

        wait_for(store, _FINAL, len(chat))
        _verify(store, feed, messages, len(chat), report)
        first.stop()
        kept = every_column(store)
        refill(store)
        assert every_column(store) == kept, "the derived tables differ from rebuilt ones"
        report(f"{len(kept[0]):,} threads and {len(kept[1]):,} questions equal rebuilt ones")


_FINAL = "stage = 'final'"


def _plan(feed, kills, random):
    faults = ["SIGKILL"] * kills + ["database crash"]
    random.shuffle(faults)
    if feed.broker:
        faults.insert(random.randrange(len(faults)), "broker restart")
    if isinstance(feed, KafkaFeed):  # the second daemon must not span a broker restart
        place = random.choice([n for n, fault in enumerate(faults) if fault != "broker restart"])
        faults[place : place + 1] = ["second daemon joins", faults[place], "second daemon leaves"]
    return faults


def _verify(store, feed, messages, size, report):
    model = load_model()
    player = Replay(model, model.deadline.override(None, MAX_WAIT))
    replayed = chain.from_iterable(player.play("chat", messages))
    expected = {(each.message.channel, each.message.id): each for each in islice(replayed, size)}
    rows = list(store.export())
    assert len(rows) == len(messages), f"{len(rows)} rows for {len(messages)} messages"
    stored = {(each.message.channel, each.message.id): each for each in rows}
    wrong = [name for name, each in expected.items() if stored.get(name) != each]
    assert not wrong, f"{len(wrong)} differ, as {stored.get(wrong[0])} from {expected[wrong[0]]}"
    report(f"{size:,} messages are each stored once, with the links of an uninterrupted replay")

    if isinstance(feed, KafkaFeed):
        eventually(lambda: not store.database.read(text("SELECT 1 FROM outbox LIMIT 1")))
        sent = feed.topics.assignments()
        assert all(each == stored[each["channel"], each["id"]].to_dict() for each in sent)
        lost = expected.keys() - {(each["channel"], each["id"]) for each in sent}
        assert not lost, f"the output topic lacks {len(lost)}, such as {min(lost)}"
        report(f"the output topic has them all, in {len(sent):,} records")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("platform", choices=FEEDS)
    parser.add_argument("--corpus", type=Path, help="a folder of logs; without it, invented chat")
    for name, default in (("messages", 100_000), ("channels", 50), ("kills", 20), ("seed", 0)):
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    chat = make_chat(options.messages, options.channels, options.corpus, options.seed)
    with TemporaryDirectory() as folder:
        fault_run(options.platform, chat, options.kills, options.seed, Path(folder))


if __name__ == "__main__":
    main()
