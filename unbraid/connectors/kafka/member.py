"""A member of the consumer group. It reads records, stores them, and only then commits offsets."""

import asyncio
from collections.abc import Collection, Coroutine
from contextlib import suppress
from time import monotonic
from typing import Any

import structlog
from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition, errors

from unbraid.connectors.contract import Daemon
from unbraid.connectors.kafka import KafkaSettings
from unbraid.connectors.kafka.clients import TIMEOUT
from unbraid.connectors.kafka.losses import LossDetector
from unbraid.connectors.kafka.records import read_record
from unbraid.connectors.mapping import FieldMapping
from unbraid.core.delivery import Claim, Delivery

_BATCH = 1000
#: Offsets are committed at most this often, in seconds, since the next records wait for that.
_COMMIT_INTERVAL = 0.2
_PROBE_INTERVAL = 1.0
_PROBE_TIMEOUT = 5.0
#: How long a batch that is being stored may delay a rebalance or a shutdown.
_FINISH_TIMEOUT = 5.0

log = structlog.get_logger()


class Member(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, settings: KafkaSettings, consumer: AIOKafkaConsumer, daemon: Daemon) -> None:
        self._settings = settings
        self._consumer = consumer
        self._inbox, self._shards = daemon.inbox, daemon.shards
        self._losses = LossDetector(consumer, daemon)
        self._mapping = FieldMapping(settings.origin, settings.fields)
        self._generation = 0  # counts rebalances
        self._claimed_generation = 0
        self._storing: asyncio.Task[None] | None = None
        self._paused = False
        self._caught_up_until = self._next_commit = 0.0
        self._uncommitted: dict[TopicPartition, int] = {}

    @property
    def is_caught_up(self) -> bool:
        return not self._paused and monotonic() < self._caught_up_until

    async def on_partitions_revoked(self, revoked: object) -> None:
        self._caught_up_until = 0.0
        await self._finish_batch()

    async def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        self._generation += 1
        self._uncommitted = {}
        await self._shards.release(keeping={_shard_name(*each) for each in assigned})

    async def _finish_batch(self) -> None:
        """Give the current batch time to commit its offsets. If it fails to, it is read again."""
        if self._storing:
            await asyncio.wait([self._storing], timeout=_FINISH_TIMEOUT)
        with suppress(TimeoutError, errors.KafkaError):
            await asyncio.wait_for(self._commit(), _FINISH_TIMEOUT)

    async def consume(self) -> None:
        try:
            while True:
                batches = await self._consumer.getmany(timeout_ms=250, max_records=_BATCH)
                if self._claimed_generation != self._generation:
                    self._claimed_generation = self._generation
                    self._losses.forget_offsets()
                    await self._while_paused(self._claim())
                elif self._claimed_generation and not self._shards.has_claim():
                    raise ConnectionError("another daemon has claimed one of our partitions")
                if batches:
                    await self._while_paused(self._store(batches))
                elif self._uncommitted:
                    await self._while_paused(self._commit())
        finally:
            await self._finish_batch()
            if self._storing:
                self._storing.cancel()

    async def probe_broker(self) -> None:
        """Poll the end offsets, as aiokafka treats a lost broker just like a quiet topic."""
        ends: dict[TopicPartition, int] = {}
        while True:
            await asyncio.sleep(_PROBE_INTERVAL)
            assigned = self._consumer.assignment()
            try:
                async with asyncio.timeout(_PROBE_TIMEOUT):
                    with suppress(errors.IllegalStateError):  # a rebalance took a partition away
                        reached = [await self._consumer.position(p) >= ends[p] for p in ends]
                        if all(reached) and ends.keys() == assigned:
                            self._caught_up_until = monotonic() + 3 * _PROBE_INTERVAL
                    ends = await self._consumer.end_offsets(list(assigned))
            except TimeoutError:
                ends = {}  # The old ones no longer show that nothing is waiting.
                await self._require_a_broker()
                log.warning("a partition has no leader that answers", origin=self._settings.origin)

    async def _require_a_broker(self) -> None:
        """While any broker answers, aiokafka reads the other partitions and finds new leaders."""
        try:
            async with asyncio.timeout(TIMEOUT):
                await self._consumer.topics()
        except (TimeoutError, errors.KafkaError):
            raise ConnectionError("no broker answers") from None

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
        for partition, records in batches.items():
            await self._losses.note_gaps(partition, _shard_name(*partition), records)
        await self._inbox.put(*(self._read(*batch) for batch in batches.items()))
        self._uncommitted |= {each: records[-1].offset + 1 for each, records in batches.items()}
        if monotonic() >= self._next_commit:
            await self._commit()

    async def _commit(self) -> None:
        ours, stored, self._uncommitted = self._consumer.assignment(), self._uncommitted, {}
        self._next_commit = monotonic() + _COMMIT_INTERVAL
        # If a rebalance fails the commit, the new owner reads these records and finds them stored.
        with suppress(errors.CommitFailedError, errors.IllegalStateError):
            if offsets := {each: offset for each, offset in stored.items() if each in ours}:
                await self._consumer.commit(offsets)

    def _read(self, partition: TopicPartition, records: list[Any]) -> Delivery:
        delivery = Delivery(self._settings.origin, _shard_name(*partition), has_senders_times=True)
        for record in records:
            if (item := read_record(self._mapping, delivery.shard, record)) is not None:
                delivery.add(item)
        return delivery

    async def _while_paused(self, work: Coroutine[None, None, None]) -> None:
        """Run `work`. Kafka evicts a member that stops polling, so poll meanwhile, but paused."""
        consumer = self._consumer
        self._storing = asyncio.create_task(work)
        while not (await asyncio.wait([self._storing], timeout=_PROBE_INTERVAL))[0]:
            self._paused = True
            consumer.pause(*consumer.assignment())
            # A rebalance can add partitions that are not paused, so rewind what they return.
            for partition, records in (await consumer.getmany()).items():
                consumer.seek(partition, records[0].offset)
        self._paused = False
        consumer.resume(*consumer.paused())
        self._storing.result()


def _shard_name(topic: str, partition: int) -> str:
    return f"{topic}:{partition}"
