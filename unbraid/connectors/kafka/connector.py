"""Runs the consumer, a check on the broker, and the producer. If one fails, all of them stop."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import AsyncExitStack
from functools import partial

import structlog
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.admin import AIOKafkaAdminClient

from unbraid.connectors.contract import Connector, Daemon
from unbraid.connectors.kafka import KafkaSettings
from unbraid.connectors.kafka.clients import Cluster, pause_after_empty_fetches
from unbraid.connectors.kafka.joining import assignors, keep_member_id, offer_all_at_once
from unbraid.connectors.kafka.member import Member
from unbraid.connectors.kafka.publishing import publish, unsent_events, unsent_links

#: How often, in seconds, the cluster is asked for a topic that is absent.
_TOPIC_POLL_INTERVAL = 5.0

log = structlog.get_logger()


class KafkaConnector(Connector):
    def __init__(self, settings: KafkaSettings) -> None:
        self.origin = settings.origin
        self.is_shared = True
        self._settings = settings
        self._cluster = Cluster(settings)
        self.publishes_events = settings.events_topic is not None
        self._outputs = settings.output_topic, settings.events_topic
        self._topics = [*settings.topics, *filter(None, self._outputs)]
        self._member: Member | None = None

    def is_connected(self) -> bool:
        return self._member is not None

    def is_listening(self, channel: str) -> bool:
        return self._member is not None and self._member.is_caught_up

    async def check(self) -> str:
        present = await self._partition_counts()
        if absent := [topic for topic in self._topics if topic not in present]:
            raise ConnectionError(f"there is no topic {absent[0]}, or we have no access to it")
        return f"found {', '.join(self._topics)}"

    async def _partition_counts(self) -> dict[str, int]:
        """Return how many partitions each of our topics has, leaving out those that are absent."""
        async with self._cluster.started(AIOKafkaAdminClient(**self._cluster.options)) as admin:
            topics = await admin.describe_topics()  # asking for one topic by name could create it
        counts = {each["topic"]: len(each["partitions"]) for each in topics}
        return {topic: counts[topic] for topic in self._topics if counts.get(topic)}

    def _inputs(self, counts: dict[str, int]) -> dict[str, int]:
        return {topic: count for topic, count in counts.items() if topic in self._settings.topics}

    async def _add_topics(self, consumer: AIOKafkaConsumer, member: Member) -> None:
        """Subscribe to each absent topic once it exists. aiokafka would wait for all of them."""
        while (subscribed := consumer.subscription()) != set(self._settings.topics):
            await asyncio.sleep(_TOPIC_POLL_INTERVAL)
            if new := self._inputs(await self._partition_counts()).keys() - subscribed:
                consumer.subscribe([*subscribed, *new], listener=member)
        await asyncio.Future()  # The end of a job would end the connection.

    async def run(self, daemon: Daemon) -> None:
        settings, cluster = self._settings, self._cluster
        present = await self._partition_counts()
        if absent := [topic for topic in self._topics if topic not in present]:
            log.warning("no such topic yet", origin=self.origin, topics=absent)
        while not (inputs := self._inputs(present)):
            await asyncio.sleep(_TOPIC_POLL_INTERVAL)
            present = await self._partition_counts()
        consumer = AIOKafkaConsumer(
            **cluster.options,
            group_id=settings.group,
            group_instance_id=settings.instance,
            partition_assignment_strategy=assignors(inputs if settings.instance else None),
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
            metadata_max_age_ms=30_000,  # how soon a new topic or partition is noticed
            fetch_max_bytes=8_000_000,
        )
        offer_all_at_once(consumer)
        keep_member_id(consumer)
        member = Member(settings, consumer, daemon)
        consumer.subscribe(list(inputs), listener=member)
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(cluster.started(consumer))
            pause_after_empty_fetches(consumer)
            jobs: list[Callable[[], Coroutine[None, None, None]]]
            jobs = [
                member.consume,
                member.probe_broker,
                partial(self._add_topics, consumer, member),
            ]
            if any(self._outputs):
                producer = AIOKafkaProducer(**cluster.options, acks="all")
                await stack.enter_async_context(cluster.started(producer))
                for topic, unsent in zip(self._outputs, (unsent_links, unsent_events), strict=True):
                    if topic:
                        jobs.append(partial(publish, producer, topic, daemon.outbox, unsent))
            self.was_accepted, self._member = True, member
            tasks = [asyncio.create_task(job()) for job in jobs]
            try:
                (ended, *_), _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            finally:
                self._member = None
                for task in tasks:
                    task.cancel()
                await asyncio.gather(*tasks, return_exceptions=True)
            raise (not ended.cancelled() and ended.exception()) or ConnectionError("interrupted")
