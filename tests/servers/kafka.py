"""A broker that speaks Kafka's protocol, and a client for tests."""

import asyncio
import json
import socket
import struct
import zlib
from collections import defaultdict
from importlib.util import find_spec
from pathlib import Path
from uuid import uuid4

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.protocol.group import LeaveGroupRequest

from tests.servers.process import Server, free_port, missing

_BATCH = 1000
#: Kafka's ApiVersions request: its length, kind, version and number, and an empty client name.
_GREETING = struct.pack(">ihhih", 10, 18, 0, 1, 0)


class Noida(Server):
    """Unlike Kafka, this broker never evicts a dead member, so kill only static members."""

    def __init__(self, folder):
        package = find_spec("noida_db") or missing("noida-db is not installed; it is on PyPI")
        binary, port = Path(package.origin).with_name("noida-db"), free_port()
        binary.chmod(0o755)
        self.address = f"127.0.0.1:{port}"
        command = [binary, "start", "--only", "kafka", "--host", "127.0.0.1", "--kafka-port", port]
        super().__init__([*command, "--data-dir", folder / "kafka"], folder / "kafka.log", port)

    def _is_ready(self):
        """The port is open before the broker has loaded its topics, so wait for an answer."""
        assert self.process.poll() is None, self.log.read_text()
        try:
            with socket.create_connection(("127.0.0.1", self.port), timeout=5) as probe:
                probe.sendall(_GREETING)
                return probe.recv(1) != b""
        except OSError:
            return False


class Topics:
    """Creates a topic for chat and one for assignments, and names a new consumer group.

    `mock` is the MockCluster at `address`, if it is one.
    """

    def __init__(self, address, partitions=4, mock=None):
        self.address, self.partitions, self.mock = address, partitions, mock
        self.chat, self.out, self.group = (f"unbraid-test-{uuid4().hex[:12]}" for _ in range(3))
        self.create(self.chat)
        self.create(self.out)

    def create(self, topic):
        if self.mock:
            self.mock.call("topic_create", topic, self.partitions, 3)
        else:
            self.admin(lambda admin: admin.create_topics([NewTopic(topic, self.partitions, 1)]))

    def table(self, **settings):
        plain = {"name": "kafka", "servers": [self.address], "topics": [self.chat]}
        return [plain | {"group": self.group} | settings]

    def send(self, payloads, partition=None, topic=None, **options):
        """Dicts are partitioned by their channel. Bytes and None go to partition 0."""

        async def send_all():
            async with AIOKafkaProducer(bootstrap_servers=self.address, **options) as producer:
                sent = []
                for payload in payloads:
                    key, place = None, partition or 0
                    if isinstance(payload, dict):
                        key, payload = (
                            payload.get("channel", "#key").encode(),
                            json.dumps(payload).encode(),
                        )
                        place = self.partition_of(key) if partition is None else partition
                    sent.append(await producer.send(topic or self.chat, payload, key or b"", place))
                await asyncio.gather(*sent)

        asyncio.run(send_all())

    def send_batches(self, records):
        """Send many (key, value) pairs of bytes, for a tenth of the CPU time that `send` takes."""

        async def send_all():
            options = {"bootstrap_servers": self.address, "max_batch_size": 1_000_000}
            async with AIOKafkaProducer(**options) as producer:
                for start in range(0, len(records), _BATCH):
                    batches = defaultdict(producer.create_batch)
                    for key, value in records[start : start + _BATCH]:
                        batch = batches[self.partition_of(key)]
                        assert batch.append(key=key, value=value, timestamp=None), "it is full"
                    sent = [
                        await producer.send_batch(batch, self.chat, partition=place)
                        for place, batch in batches.items()
                    ]
                    await asyncio.gather(*sent)

        asyncio.run(send_all())

    def partition_of(self, key):
        return zlib.crc32(key) % self.partitions

    def committed(self):
        """How many records the group has acknowledged."""
        places = [TopicPartition(self.chat, number) for number in range(self.partitions)]

        async def read():
            options = {"group_id": self.group, "enable_auto_commit": False}
            async with AIOKafkaConsumer(bootstrap_servers=self.address, **options) as consumer:
                return sum([await consumer.committed(place) or 0 for place in places])

        return asyncio.run(read())

    def evict_dead_members(self, expected):
        """Do for Noida what Kafka does after a timeout, if the group has too many members.

        A consumer that stalls in a rebalance leaves its old ids behind, and they get partitions
        when a static member returns. All ids are removed here, and the living members join again.
        """

        async def evict(admin):
            (answer,) = await admin.describe_consumer_groups([self.group])
            members = answer.groups[0][5]
            for member_id, *_ in members if len(members) > expected else ():
                await admin._send_request(LeaveGroupRequest(self.group, member_id))

        self.admin(evict)

    def assignments(self):
        """Return everything in the output topic."""
        found = []
        self.read_output(lambda record: found.append(json.loads(record.value)))
        return found

    def read_output(self, on_record):
        """Give each record of the output topic to `on_record`."""

        async def read():
            options = {"bootstrap_servers": self.address, "auto_offset_reset": "earliest"}
            async with AIOKafkaConsumer(**options) as consumer:
                places = [TopicPartition(self.out, number) for number in range(self.partitions)]
                consumer.assign(places)
                left = sum((await consumer.end_offsets(places)).values())
                while left > 0:
                    for batch in (await consumer.getmany(timeout_ms=500)).values():
                        left -= len(batch)
                        for record in batch:
                            on_record(record)

        asyncio.run(read())

    def admin(self, request):
        async def ask():
            admin = AIOKafkaAdminClient(bootstrap_servers=self.address)
            await admin.start()
            try:
                return await request(admin)
            finally:
                await admin.close()

        return asyncio.run(ask())
