"""Runs the consumer, a check on the broker, and the producer. If one fails, all of them stop."""

import asyncio
import json
from contextlib import AsyncExitStack

import structlog
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.admin import AIOKafkaAdminClient

from unbraid.connectors.contract import Connector, Daemon, Outbox
from unbraid.connectors.kafka import KafkaSettings
from unbraid.connectors.kafka.clients import Cluster
from unbraid.connectors.kafka.member import Member

_BATCH = 1000
_OUTBOX_POLL_INTERVAL = 0.25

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
        if absent := await self._absent_topics():
            raise ConnectionError(f"there is no topic {absent[0]}, or we have no access to it")
        return f"found {', '.join(self._topics)}"

    async def _absent_topics(self) -> list[str]:
        async with self._cluster.started(AIOKafkaAdminClient(**self._cluster.options)) as admin:
            present = await admin.list_topics()  # asking for one topic by name could create it
        return [topic for topic in self._topics if topic not in present]

    async def run(self, daemon: Daemon) -> None:
        settings, cluster = self._settings, self._cluster
        if not self.was_accepted and (absent := await self._absent_topics()):
            log.warning("no such topic yet", origin=self.origin, topics=absent)
        consumer = AIOKafkaConsumer(
            **cluster.options,
            group_id=settings.group,
            group_instance_id=settings.instance,
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
            metadata_max_age_ms=30_000,  # how soon a new topic or partition is noticed
            fetch_max_bytes=8_000_000,
        )
        member = Member(settings, consumer, daemon)
        consumer.subscribe(settings.topics, listener=member)
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(cluster.started(consumer))
            jobs = [member.consume, member.probe_broker]
            if any(self._outputs):
                producer = AIOKafkaProducer(**cluster.options, acks="all")
                await stack.enter_async_context(cluster.started(producer))
                jobs.append(lambda: _publish(producer, settings, daemon.outbox))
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


async def _publish(producer: AIOKafkaProducer, settings: KafkaSettings, outbox: Outbox) -> None:
    """Publish each record at least once: it leaves the outbox only after the broker has it."""
    while True:
        records: dict[int, tuple[str, str, object]] = {}
        if topic := settings.output_topic:
            for number, each in (await outbox.unsent(_BATCH)).items():
                records[number] = topic, each.message.channel, each.to_dict()
        if topic := settings.events_topic:
            for number, event in (await outbox.unsent_events(_BATCH)).items():
                records[number] = topic, event["thread"]["channel"], event
        receipts = [
            await producer.send(topic, json.dumps(value, ensure_ascii=False).encode(), key.encode())
            for topic, key, value in records.values()
        ]
        await asyncio.gather(*receipts)
        if records:
            await outbox.mark_sent(records.keys())
        if len(records) < _BATCH:
            await asyncio.sleep(_OUTBOX_POLL_INTERVAL)
