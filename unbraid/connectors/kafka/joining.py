"""Changes how aiokafka joins its group, so that rebalances happen when needed and end soon."""

import hashlib
from types import SimpleNamespace
from typing import Any

from aiokafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from aiokafka.errors import IllegalGenerationError, RebalanceInProgressError
from aiokafka.protocol.commit import OffsetCommitRequest
from aiokafka.protocol.group import JoinGroupRequest


def assignors(static_inputs: dict[str, int] | None) -> list[type]:
    """Make Kafka rebalance when a static member returns to other topics or more partitions.

    Kafka hands such a member its old assignment, unless the name of the group's assignor changes
    (KAFKA-12759). So a static member prefers round robin under a name that depends on its inputs.
    Members that disagree on that name still share the plain one.
    """
    if static_inputs is None:
        return [RoundRobinPartitionAssignor]
    digest = hashlib.sha256(repr(sorted(static_inputs.items())).encode()).hexdigest()[:12]

    class Named(RoundRobinPartitionAssignor):  # type: ignore[misc]
        name = f"roundrobin-{digest}"

    return [Named, RoundRobinPartitionAssignor]


def offer_all_at_once(consumer: Any) -> None:
    """aiokafka joins its group once for each assignor, and offers one more each time.

    Every join starts a rebalance, so two members can keep each other from ever reading. Only the
    answer to the last join is used, so the earlier ones are not sent.
    """
    send, count = consumer._client.send, len(consumer._partition_assignment_strategy)

    async def send_unless_partial(node: int, request: Any, **options: Any) -> Any:
        if isinstance(request, JoinGroupRequest) and len(request._group_protocols) < count:
            return SimpleNamespace(error_code=0)
        return await send(node, request, **options)

    consumer._client.send = send_unless_partial


def keep_member_id(consumer: Any) -> None:
    """aiokafka joins as a new member after a commit that comes too late for its generation.

    The group then waits for the old member, and some brokers go on giving it partitions. So that
    error is passed on as a rebalance, after which aiokafka joins under the id that it has.
    """
    send = consumer._client.send
    milder = {IllegalGenerationError.errno: RebalanceInProgressError.errno}

    async def send_and_translate(node: int, request: Any, **options: Any) -> Any:
        answer = await send(node, request, **options)
        if isinstance(request, OffsetCommitRequest):
            for _, partitions in answer.topics:
                partitions[:] = [(number, milder.get(code, code)) for number, code in partitions]
        return answer

    consumer._client.send = send_and_translate
