"""The daemon's messages a second from Kafka to committed link, against replay's in the same run.

    python -m benchmarks.daemon ubuntu-irc/train

The broker and the database run on the same machine, and take their share of its cores.
"""

import argparse
import json
import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import text

from benchmarks.speed import EXAMPLE, replay
from tests.chat import payload
from tests.faults.run import make_chat
from tests.servers.daemon import Daemon
from tests.servers.kafka import Noida, Topics
from tests.servers.postgres import Postgres
from unbraid.storage.store import Store

FIELDS = ("channel", "id", "speaker", "text", "time", "kind")
# Both queries use an index, so that polling costs the daemon little.
LAST = text(
    "SELECT count(*) FROM messages WHERE channel = :channel AND id = :id AND origin = 'kafka'"
)
UNDECIDED = text("SELECT 1 FROM messages WHERE stage != 'final' AND stage = 'received' LIMIT 1")


def daemon_seconds(folder: Path, topics: Topics, url: str, ends: list[dict], **table: str) -> float:
    """Return the seconds from the start of the process until every message has a committed link."""
    with Store(url) as store:
        started = time.perf_counter()
        daemon = Daemon(folder, ["--db", url], {}, {"kafka": topics.table(**table)})
        try:
            for end in ends:
                while not store.database.read(LAST, end)[0][0]:
                    time.sleep(0.2)
            while store.database.read(UNDECIDED):
                time.sleep(0.05)
            return time.perf_counter() - started
        finally:
            daemon.stop()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--messages", type=int, default=50_000)
    arguments = parser.parse_args()
    chat = make_chat(arguments.messages, 50, arguments.folder)
    ends = list({each.channel: {"channel": each.channel, "id": each.id} for each in chat}.values())
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        postgres = stack.enter_context(Postgres(fsync=True))
        topics = Topics(stack.enter_context(Noida(folder)).address)
        topics.send(map(payload, chat))
        lines = (json.dumps({name: each[name] for name in FIELDS}) for each in map(payload, chat))
        (folder / "chat.jsonl").write_text("\n".join(lines))
        replay(EXAMPLE, "default")  # the first run compiles
        baseline = len(chat) / replay(folder / "chat.jsonl", "default")[0]
        print(f"replay: {baseline:,.0f} a second")
        for name, url, table in (
            ("SQLite", str(folder / "chat.db"), {}),
            ("PostgreSQL", postgres.new_database(), {}),
            (
                "PostgreSQL and an output topic",
                postgres.new_database(),
                {"output_topic": topics.out},
            ),
        ):
            rate = len(chat) / daemon_seconds(folder, topics, url, ends, group=name, **table)
            print(f"daemon, {name}: {rate:,.0f} a second, {rate / baseline:.2f} of replay's")


if __name__ == "__main__":
    main()
