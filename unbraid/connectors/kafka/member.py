"""One stay in the consumer group: read, store, and only then commit the offsets."""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from time import monotonic
from typing import Any

import structlog
from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition, errors

from unbraid.connectors.contract import Inbox, Shards
from unbraid.connectors.kafka import KafkaSettings
from unbraid.connectors.kafka.clients import TIMEOUT
from unbraid.connectors.mapping import FieldMapping
from unbraid.core.delivery import Claim, Delivery

_BATCH = 1000
_PROBE_EVERY = 1.0
#: How long a batch that is being stored may delay a rebalance or a shutdown.
_LINGER = 5.0

log = structlog.get_logger()


class Member(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(
        self, settings: KafkaSettings, consumer: AIOKafkaConsumer, inbox: Inbox, shards: Shards
    ) -> None:
        self._settings = settings
        self._consumer = consumer
        self._inbox, self._shards = inbox, shards
        self._mapping = FieldMapping(settings.origin, settings.fields)
        self._assignments = self._claimed = 0  # how many there have been; which was claimed
        self._storing: asyncio.Task[None] | None = None
        self._paused = False
        self._caught_up_until = 0.0

    @property
    def is_caught_up(self) -> bool:
        return not self._paused and monotonic() < self._caught_up_until

    async def on_partitions_revoked(self, revoked: object) -> None:
        self._caught_up_until = 0.0
        await self._linger()

    async def on_partitions_assigned(self, assigned: object) -> None:
        self._assignments += 1
        await self._shards.release()

    async def _linger(self) -> None:
        """Let the batch in hand commit its offsets. If it cannot, it is just read again."""
        if self._storing:
            await asyncio.wait([self._storing], timeout=_LINGER)

    async def consume(self) -> None:
        try:
            while True:
                batches = await self._consumer.getmany(timeout_ms=250, max_records=_BATCH)
                if self._claimed != self._assignments:
                    self._claimed = self._assignments
                    await self._while_paused(self._claim())
                elif self._claimed and not self._shards.has_claim():
                    raise ConnectionError("another daemon has claimed one of our partitions")
                if batches:
                    await self._while_paused(self._store(batches))
        finally:
            await self._linger()
            if self._storing:
                self._storing.cancel()

    async def watch(self) -> None:
        """aiokafka is silent when the broker is gone, just as when a topic is. So ask it."""
        ends: dict[TopicPartition, int] = {}
        while True:
            await asyncio.sleep(_PROBE_EVERY)
            assigned = self._consumer.assignment()
            try:
                async with asyncio.timeout(TIMEOUT):
                    with suppress(errors.IllegalStateError):  # a rebalance took a partition away
                        reached = [await self._consumer.position(p) >= ends[p] for p in ends]
                        if all(reached) and ends.keys() == assigned:
                            self._caught_up_until = monotonic() + 3 * _PROBE_EVERY
                    ends = await self._consumer.end_offsets(list(assigned))
            except TimeoutError:
                raise ConnectionError(f"the broker has not answered in {TIMEOUT:g} s") from None

    async def _claim(self) -> None:
        consumer, settings = self._consumer, self._settings
        ours = frozenset(_shard_name(*each) for each in consumer.assignment())
        existing = ours.union(
            _shard_name(topic, partition)
            for topic in settings.topics
            for partition in consumer.partitions_for_topic(topic) or ()
        )
        publishing = settings.output_topic is not None
        await self._shards.claim(Claim(settings.origin, ours, existing, publishing))
        log.info("assigned", origin=settings.origin, partitions=sorted(ours))

    async def _store(self, batches: dict[TopicPartition, list[Any]]) -> None:
        await self._inbox.put(*(self._read(*batch) for batch in batches.items()))
        offsets = {partition: records[-1].offset + 1 for partition, records in batches.items()}
        # After a rebalance the new owner reads these again, and finds them stored.
        with suppress(errors.CommitFailedError, errors.IllegalStateError):
            await self._consumer.commit(offsets)

    def _read(self, partition: TopicPartition, records: list[Any]) -> Delivery:
        delivery = Delivery(self._settings.origin, _shard_name(*partition))
        for record in records:
            # A topic that is made anew uses its offsets again, but not its timestamps.
            place = f"{delivery.shard}:{record.offset}@{record.timestamp}"
            envelope = {
                "$topic": record.topic,
                "$key": record.key and record.key.decode(errors="replace"),
                "$offset": place,
                "$timestamp": record.timestamp and record.timestamp / 1000,
            }
            delivery.add(self._mapping.read(record.value or b"", place, envelope))
        return delivery

    async def _while_paused(self, work: Coroutine[None, None, None]) -> None:
        """A member that stops polling is evicted, so a long wait polls with nothing to fetch."""
        consumer = self._consumer
        self._storing = asyncio.create_task(work)
        while not (await asyncio.wait([self._storing], timeout=_PROBE_EVERY))[0]:
            self._paused = True
            consumer.pause(*consumer.assignment())
            for partition, records in (await consumer.getmany()).items():  # from a rebalance
                consumer.seek(partition, records[0].offset)
        self._paused = False
        consumer.resume(*consumer.paused())
        self._storing.result()


def _shard_name(topic: str, partition: int) -> str:
    return f"{topic}:{partition}"
