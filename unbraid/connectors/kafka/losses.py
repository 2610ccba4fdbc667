"""Notices records that Kafka deleted before they were read, which aiokafka skips in silence."""

from datetime import UTC, datetime
from time import time
from typing import Any

import structlog
from aiokafka import AIOKafkaConsumer, TopicPartition

from unbraid.connectors.contract import Daemon
from unbraid.core.delivery import Gap

log = structlog.get_logger()


class LossDetector:
    def __init__(self, consumer: AIOKafkaConsumer, daemon: Daemon) -> None:
        self._consumer, self._daemon = consumer, daemon
        self._next_offsets: dict[TopicPartition, int] = {}

    def forget_offsets(self) -> None:
        """Call this after a rebalance, since another member may have read on from them."""
        self._next_offsets.clear()

    async def note_gaps(self, partition: TopicPartition, shard: str, records: list[Any]) -> None:
        """Call this before each batch is stored, so that a gap is committed with the batch."""
        first = records[0]
        expected = self._next_offsets.get(partition) or await self._consumer.committed(partition)
        self._next_offsets[partition] = records[-1].offset + 1
        if first.offset == (expected or 0):
            return
        now = time()
        end = datetime.fromtimestamp(
            min(first.timestamp / 1000, now) if first.timestamp else now, UTC
        )
        if expected is None:
            # The group is new, or its offsets have expired. Nothing is lost if the oldest record
            # that is left is no later than what is stored.
            heard = await self._daemon.stored.last_heard(shard)
            if not heard or max(heard.values()) >= end:
                return
        else:
            # Compaction and transactions skip offsets too, but only after the partition's start.
            start = (await self._consumer.beginning_offsets([partition]))[partition]
            if start <= expected and first.offset != start:
                return
            heard = await self._daemon.stored.last_heard(shard)
        log.warning("records are gone", partition=shard, expected=expected, found=first.offset)
        for key, time_heard in heard.items():
            gap = Gap(key, time_heard, max(time_heard, end), "Kafka deleted unread records")
            self._daemon.inbox.note_gap(gap)
