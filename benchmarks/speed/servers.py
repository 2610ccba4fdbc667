"""Starts the broker, the databases and the daemons, each only when a measurement needs it."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from benchmarks.speed.usage import cpu_seconds
from tests.faults.chat import kafka_record
from tests.faults.progress import backlog, is_linked, oldest_unsent
from tests.servers.daemon import Daemon
from tests.servers.kafka import Noida, Topics
from tests.servers.postgres import Postgres
from tests.servers.process import eventually, free_port
from unbraid import Message
from unbraid.storage.store import Store

#: The daemons get this many messages before the clock starts, so that they have loaded everything.
WARM_UP = 1000
_PARTITIONS = 4


@dataclass
class Deployment:
    url: str
    store: Store
    daemons: list[Daemon]
    #: The first daemon's HTTP port.
    port: int

    def cpu_seconds(self) -> float:
        return sum(cpu_seconds(daemon.process.pid) for daemon in self.daemons)

    def wait(self, check: Callable[[], object]) -> None:
        while not check():
            for daemon in self.daemons:
                assert daemon.process.poll() is None, daemon.log.read_text()
            time.sleep(0.05)

    def wait_for_links(self, last_messages: list[Message]) -> None:
        """A channel is linked in order, so it is enough to watch the last message of each."""
        for message in last_messages:
            self.wait(partial(is_linked, self.store, message))

    def wait_until_current(self) -> None:
        self.wait(lambda: not backlog(self.store) and oldest_unsent(self.store) is None)


def last_messages(chat: list[Message]) -> list[Message]:
    return [replace(each, origin="kafka") for each in {m.channel: m for m in chat}.values()]


@dataclass
class Servers:
    stack: ExitStack
    folder: Path
    model: str

    @cached_property
    def postgres(self) -> Postgres:
        return self.stack.enter_context(Postgres(fsync=True))

    @cached_property
    def _broker(self) -> Noida:
        return self.stack.enter_context(Noida(self.folder))

    @contextmanager
    def deploy(self, database: str, count: int = 1, **tables: object) -> Iterator[Deployment]:
        """Run daemons on a new database. They are killed at the end, so nothing is waited for."""
        with ExitStack() as stack:
            folder = stack.enter_context(TemporaryDirectory(dir=self.folder))
            url = f"{folder}/chat.db" if database == "sqlite" else self.postgres.new_database()
            store, daemons, port = stack.enter_context(Store(url)), [], free_port()
            for number in range(count):
                http = {} if number else {"http": {"port": port}}
                flags = ["--db", url, "--model", self.model]
                daemons.append(Daemon(folder, flags, {}, tables | http))
                stack.callback(daemons[-1].kill)
            for daemon in daemons:
                daemon.logged("started")
            yield Deployment(url, store, daemons, port)

    @contextmanager
    def on_kafka(
        self, warm_up: list[Message], database: str, count: int = 1, has_output: bool = False
    ) -> Iterator[tuple[Deployment, Topics]]:
        """Yield once each daemon has its partitions, and all have finished with `warm_up`."""
        topics = Topics(self._broker.address, _PARTITIONS)
        table = topics.table(output_topic=topics.out) if has_output else topics.table()
        with self.deploy(database, count, kafka=table) as deployment:
            eventually(partial(_have_shared_out, deployment.daemons), "the partitions")
            topics.send_batches(list(map(kafka_record, warm_up)))
            deployment.wait_for_links(last_messages(warm_up))
            deployment.wait_until_current()
            yield deployment, topics


def _have_shared_out(daemons: list[Daemon]) -> bool:
    latest = [event for daemon in daemons for event in daemon.events("assigned")[-1:]]
    shares = [len(event["partitions"]) for event in latest]
    return shares == [_PARTITIONS // len(daemons)] * len(daemons)
