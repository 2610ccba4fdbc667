"""What a Kafka cluster can do to a running consumer: lose brokers, leaders, topics and records."""

import json
from functools import partial
from types import SimpleNamespace

import pytest
from aiokafka import AIOKafkaClient, AIOKafkaProducer, TopicPartition
from aiokafka.admin import RecordsToDelete
from aiokafka.protocol.group import JoinGroupRequest
from hypothesis import given
from hypothesis import strategies as st

from tests.chat import START, payload, random_chat, said
from tests.servers.in_process import running
from tests.servers.process import eventually
from unbraid.connectors.kafka import KafkaSettings, connector, member
from unbraid.connectors.kafka.records import read_record
from unbraid.connectors.mapping import FieldMapping, Fields
from unbraid.core.delivery import Reject
from unbraid.core.message import ChannelKey
from unbraid.runtime.engine import link_all
from unbraid.storage.queries import gaps_since

on_librdkafka = pytest.mark.parametrize("kafka", ["librdkafka"], indirect=True)
FRAME = b"\0\0\0\0\x07"


@pytest.fixture
def daemon(kafka, model, store, monkeypatch):
    monkeypatch.setattr(connector, "_TOPIC_POLL_INTERVAL", 0.2)
    monkeypatch.setattr(member, "_PROBE_TIMEOUT", 1.0)

    def start(max_wait=None, **table):
        return running(KafkaSettings(**kafka.table(**table)[0]), model, store, max_wait)

    return start


def lead(kafka, broker):
    kafka.mock.call("coordinator_set", "group", kafka.group, broker)
    for topic in (kafka.chat, kafka.out):
        for partition in range(kafka.partitions):
            kafka.mock.call("partition_set_leader", topic, partition, broker)


@on_librdkafka
def test_a_broker_that_goes_away_under_a_running_daemon_costs_no_message_and_no_link(
    kafka, run, rows, store, model
):
    chat = list(random_chat(90))
    lead(kafka, 2)
    table = kafka.table(servers=kafka.mock.addresses, output_topic=kafka.out)
    daemon = run("--lookahead", 5, kafka=table)
    kafka.send(map(payload, chat[:30]))
    eventually(rows)
    kafka.send(map(payload, chat[30:60]))
    kafka.mock.call("broker_set_down", 2)
    lead(kafka, 3)
    kafka.send(map(payload, chat[60:]))
    eventually(lambda: kafka.committed() == 90)
    eventually(lambda: len({each["id"] for each in kafka.assignments()}) >= 85)
    daemon.stop()
    assert [row.id for row in rows()] == [message.id for message in chat]
    changes = link_all(chat, model, model.deadline.override(5, None))
    replayed = {each.message.id: each.parent for each in changes}
    assert [each.parent for each in store.export()][:85] == [replayed[m.id] for m in chat[:85]]
    assert not gaps_since(store.database, ChannelKey("kafka", "#help"), START)


@on_librdkafka
def test_no_link_becomes_final_while_the_whole_cluster_is_down(kafka, daemon, rows):
    kafka.send([payload(said(0))])
    with daemon(max_wait=5) as logged:
        eventually(lambda: kafka.committed() == 1)
        kafka.mock.call("broker_set_down", -1)  # -1 means every broker.
        eventually(lambda: logged("disconnected")[3:])
        assert rows()[0].stage != "final"
        kafka.mock.call("broker_set_up", -1)
        eventually(lambda: rows()[0].stage == "final")


@on_librdkafka
def test_a_partition_with_no_leader_stops_no_other_and_silence_then_ends_no_wait(
    kafka, daemon, rows
):
    kafka.send([payload(said(0)) | {"channel": "#late"}], partition=1)
    kafka.mock.call("partition_set_leader", kafka.chat, 1, -1)
    with daemon(max_wait=0.5) as logged:
        kafka.send([payload(said(1))], partition=0)
        eventually(lambda: rows() and logged("a partition has no leader that answers")[1:])
        assert [(row.id, row.stage == "final") for row in rows()] == [("1", False)]
        kafka.mock.call("partition_set_leader", kafka.chat, 1, 1)
        eventually(lambda: [row.stage for row in rows()] == ["final"] * 2)
        assert not logged("disconnected")


@on_librdkafka
def test_an_output_topic_that_is_absent_stops_neither_reading_nor_the_other_output(
    kafka, daemon, rows, monkeypatch
):
    impatient = partial(AIOKafkaProducer, request_timeout_ms=1000)
    monkeypatch.setattr(connector, "AIOKafkaProducer", impatient)
    kafka.create("events")
    kafka.mock.call("topic_set_error", "events", 3)  # UNKNOWN_TOPIC_OR_PARTITION
    kafka.send([payload(said(0, "ana", "how do I mount a drive?"))])
    with daemon(max_wait=0.2, output_topic=kafka.out, events_topic="events") as logged:
        eventually(lambda: logged("cannot publish yet") and kafka.assignments())
        kafka.send([payload(said(1))])
        eventually(lambda: len(rows()) == 2)
        kafka.mock.call("topic_set_error", "events", 0)
        kafka.out = "events"
        assert "event" in eventually(kafka.assignments)[0]
        assert not logged("disconnected")


def test_an_absent_topic_stops_no_other_and_is_read_once_it_exists(kafka, daemon, rows):
    late = f"{kafka.chat}-late"
    kafka.send([payload(said(0))])
    with daemon(topics=[late, kafka.chat]) as logged:
        eventually(rows)
        assert late not in kafka.admin(lambda admin: admin.list_topics())
        kafka.create(late)
        kafka.send([payload(said(1)) | {"channel": "#late"}], topic=late)
        eventually(lambda: len(rows()) == 2)
        assert logged("no such topic yet")[0]["topics"] == [late]
        assert not logged("disconnected")


def test_a_static_member_offers_a_new_assignor_only_when_its_topics_change(kafka, daemon, rows):
    """That is what makes Kafka rebalance. noida-db does so whenever a member returns."""
    names = []
    kafka.send([payload(said(0))], topic=kafka.out)
    for topics in ([kafka.chat], [kafka.chat], [kafka.chat, kafka.out]):
        with daemon(instance="one", topics=topics) as logged:
            eventually(lambda: logged("assigned") and (rows() or kafka.out not in topics))  # noqa: B023
            (answer,) = kafka.admin(lambda admin: admin.describe_consumer_groups([kafka.group]))
            names.append(answer.to_object()["groups"][0]["protocol"])
    assert names[0] == names[1] != names[2]


def test_two_static_members_share_the_partitions_and_each_join_offers_both_assignors(
    kafka, daemon, monkeypatch
):
    send, offered = AIOKafkaClient.send, []

    def counting(client, node, request, **options):
        if isinstance(request, JoinGroupRequest):
            offered.append(len(request._group_protocols))
        return send(client, node, request, **options)

    monkeypatch.setattr(AIOKafkaClient, "send", counting)
    with daemon(instance="one") as logged:
        eventually(lambda: logged("assigned"))
        with daemon(instance="two") as logged:
            eventually(lambda: any(len(each["partitions"]) == 2 for each in logged("assigned")))
    assert set(offered) == {2}


def test_a_member_that_commits_during_a_rebalance_stays_the_same_member(kafka, daemon, rows):
    def members():
        (answer,) = kafka.admin(lambda admin: admin.describe_consumer_groups([kafka.group]))
        (group,) = answer.to_object()["groups"]
        return group["state"], {each["member_id"] for each in group["members"]}

    with daemon() as logged:
        eventually(lambda: logged("assigned"))
        _, first = members()
        with daemon():
            eventually(lambda: members() != ("Stable", first))
            kafka.send([payload(said(0))])
            eventually(lambda: rows() and members()[0] == "Stable" and members()[1] != first)
            _, both = members()
    assert (len(both), first < both) == (2, True)


@pytest.mark.parametrize(
    ("deleted", "keeps_offsets", "gaps"), [(2, True, 0), (3, True, 1), (3, False, 1)]
)
def test_records_that_are_deleted_unread_leave_a_gap_in_the_channels_of_their_partition(
    kafka, daemon, rows, store, deleted, keeps_offsets, gaps
):
    kafka.send([payload(said(0)), payload(said(1))], partition=0)
    kafka.send([payload(said(0)) | {"channel": "#other"}], partition=1)
    with daemon():
        eventually(lambda: kafka.committed() == 3)
    kafka.send([payload(said(2)), payload(said(3))], partition=0)
    old = {TopicPartition(kafka.chat, 0): RecordsToDelete(deleted)}
    kafka.admin(lambda admin: admin.delete_records(old))
    with daemon(group=kafka.group if keeps_offsets else f"{kafka.group}-new"):
        eventually(lambda: rows()[-1].id == "3")
    found = gaps_since(store.database, ChannelKey("kafka", "#help"), START)
    assert [gap.start for gap in found] == [said(1).time] * gaps
    assert not gaps_since(store.database, ChannelKey("kafka", "#other"), START)


def read(value, key=None):
    record = SimpleNamespace(topic="chat", key=key, value=value, offset=0, timestamp=1)
    return read_record(FieldMapping("", Fields(channel="$key")), "chat:0", record)


def test_a_schema_registry_frame_is_taken_off_json_and_other_formats_are_named():
    assert read(FRAME + json.dumps(payload(said(0))).encode(), FRAME + b'"#help"') == said(0)
    avro = read(FRAME + b"\x06ana")
    assert (avro.payload, "only JSON Schema" in avro.reason) == (FRAME + b"\x06ana", True)


@given(st.binary(), st.binary())
def test_any_framed_junk_is_a_reject(value, key):
    assert isinstance(read(FRAME + value, FRAME + key), Reject)
