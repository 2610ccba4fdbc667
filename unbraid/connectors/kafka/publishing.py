"""Publishes the outbox. A record leaves it only after the broker has it, so it may be repeated."""

import asyncio
import json
from collections.abc import Awaitable, Callable

import structlog
from aiokafka import AIOKafkaProducer, errors

from unbraid.connectors.contract import Outbox

_BATCH = 1000
_POLL_INTERVAL = 0.25
_RETRY_INTERVAL = 1.0

#: The key and the value of each record, by its outbox number.
Records = dict[int, tuple[str, object]]

log = structlog.get_logger()


async def unsent_links(outbox: Outbox) -> Records:
    unsent = await outbox.unsent(_BATCH)
    return {number: (each.message.channel, each.to_dict()) for number, each in unsent.items()}


async def unsent_events(outbox: Outbox) -> Records:
    unsent = await outbox.unsent_events(_BATCH)
    return {number: (event["thread"]["channel"], event) for number, event in unsent.items()}


async def publish(
    producer: AIOKafkaProducer,
    topic: str,
    outbox: Outbox,
    unsent: Callable[[Outbox], Awaitable[Records]],
) -> None:
    """While the topic is absent or has no leader, its records wait and all else goes on."""
    while True:
        if records := await unsent(outbox):
            try:
                await _send(producer, topic, records)
            except errors.KafkaError as error:
                if not (error.retriable or isinstance(error, errors.KafkaTimeoutError)):
                    raise
                log.warning("cannot publish yet", topic=topic, reason=type(error).__name__)
                await asyncio.sleep(_RETRY_INTERVAL)
                continue
            await outbox.mark_sent(records.keys())
        if len(records) < _BATCH:
            await asyncio.sleep(_POLL_INTERVAL)


async def _send(producer: AIOKafkaProducer, topic: str, records: Records) -> None:
    receipts = []
    try:
        for key, value in records.values():
            payload = json.dumps(value, ensure_ascii=False).encode()
            receipts.append(await producer.send(topic, payload, key.encode()))
        await asyncio.gather(*receipts)
    except errors.KafkaError:
        await asyncio.gather(*receipts, return_exceptions=True)  # Let none overtake the retry.
        raise
