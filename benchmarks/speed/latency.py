"""Times each message of a steady chat, from its sending to Kafka until its link can be read.

That includes the broker, and up to 3 ms of polling. The daemon's own histogram is also read. It
starts from the daemon's receipt, so it leaves out any time that a message waits in Kafka.
"""

import asyncio
import sqlite3
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from statistics import median, quantiles
from typing import NamedTuple
from urllib.request import urlopen

import psycopg
from aiokafka import AIOKafkaProducer
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.speed.servers import WARM_UP, Servers
from tests.faults.chat import kafka_record
from tests.servers.kafka import Topics
from unbraid import Message

#: In seconds. The target is also the bound of one of the histogram's buckets.
_TARGET, _POLL, _GIVE_UP = 0.05, 0.003, 120
_LINKED = """SELECT stage != 'received' FROM messages
    WHERE origin = 'kafka' AND channel = {0} AND id = {0}"""


class Result(NamedTuple):
    median: float
    percentile_99: float
    #: The shares of the messages that met the target.
    share_from_sending: float
    share_from_receipt: float
    cpu_per_message: float


def measure(servers: Servers, chat: list[Message], database: str, rate: int) -> Result:
    with (
        servers.on_kafka(chat[:WARM_UP], database) as (deployment, topics),
        _link_checker(deployment.url) as is_linked,
    ):
        before, cpu_before = _histogram(deployment.port), deployment.cpu_seconds()
        taken = asyncio.run(_send_and_watch(topics, chat[WARM_UP:], rate, is_linked))
        cpu, after = deployment.cpu_seconds() - cpu_before, _histogram(deployment.port)
    quick, timed = (after[bound] - before[bound] for bound in (str(_TARGET), "+Inf"))
    share = sum(seconds <= _TARGET for seconds in taken) / len(taken)
    slow = quantiles(taken, n=100, method="inclusive")[98]
    return Result(median(taken), slow, share, quick / timed, cpu / len(taken))


@contextmanager
def _link_checker(url: str) -> Iterator[Callable[[Message], bool]]:
    """This uses the bare driver, since it polls hundreds of times a second."""
    is_file = "://" not in url
    query = _LINKED.format("?" if is_file else "%s")
    with closing(sqlite3.connect(url) if is_file else psycopg.connect(url, autocommit=True)) as db:
        yield lambda m: any(row[0] for row in db.execute(query, (m.channel, m.id)).fetchall())


async def _send_and_watch(
    topics: Topics, chat: list[Message], rate: int, is_linked: Callable[[Message], bool]
) -> list[float]:
    unsent, waiting, taken = deque(enumerate(chat)), deque(), []
    async with AIOKafkaProducer(bootstrap_servers=topics.address) as producer:
        await producer.partitions_for(topics.chat)
        started = time.perf_counter()
        while unsent or waiting:
            while unsent and time.perf_counter() >= started + unsent[0][0] / rate:
                _, message = unsent.popleft()
                key, value = kafka_record(message)
                waiting.append((message, time.perf_counter()))
                await producer.send(topics.chat, value, key, topics.partition_of(key))
            while waiting and is_linked(waiting[0][0]):
                taken.append(time.perf_counter() - waiting.popleft()[1])
            assert not waiting or time.perf_counter() < waiting[0][1] + _GIVE_UP, "no link came"
            await asyncio.sleep(_POLL)
    return taken


def _histogram(port: int) -> dict[str, float]:
    with urlopen(f"http://127.0.0.1:{port}/metrics") as answer:
        families = text_string_to_metric_families(answer.read().decode())
    samples = (sample for family in families for sample in family.samples)
    return {s.labels["le"]: s.value for s in samples if s.name == "unbraid_latency_seconds_bucket"}
