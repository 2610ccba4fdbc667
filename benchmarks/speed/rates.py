"""Times daemons that are already running while they work through a full Kafka topic."""

import time
from typing import NamedTuple

from benchmarks.speed.servers import WARM_UP, Servers, last_messages
from benchmarks.speed.usage import cpu_seconds
from tests.faults.chat import kafka_record
from unbraid import Message


class Result(NamedTuple):
    #: The seconds until every message has a stored link.
    linked: float
    #: The seconds until the threads, the questions and any output topic are current too.
    current: float
    #: The CPU seconds until then of all the daemons, and of all PostgreSQL's processes.
    daemon_cpu: float
    database_cpu: float


def measure(
    servers: Servers, chat: list[Message], database: str, count: int, has_output: bool
) -> Result:
    def database_cpu() -> float:
        return 0.0 if database == "sqlite" else cpu_seconds(servers.postgres.process.pid)

    records, last = list(map(kafka_record, chat[WARM_UP:])), last_messages(chat)
    with servers.on_kafka(chat[:WARM_UP], database, count, has_output) as (deployment, topics):
        daemon_before, database_before = deployment.cpu_seconds(), database_cpu()
        started = time.perf_counter()
        topics.send_batches(records)
        deployment.wait_for_links(last)
        linked = time.perf_counter() - started
        deployment.wait_until_current()
        current = time.perf_counter() - started
        daemon_cpu = deployment.cpu_seconds() - daemon_before
        return Result(linked, current, daemon_cpu, database_cpu() - database_before)
