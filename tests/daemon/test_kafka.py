import pytest

from tests.chat import payload, random_chat, said
from tests.daemon.payloads import PAYLOADS, check_results
from tests.databases import on_postgresql
from tests.servers.kafka import Noida, Topics
from tests.servers.kafka_proxy import SaslProxy
from tests.servers.process import eventually

on_both_brokers = pytest.mark.parametrize("kafka", ["noida", "librdkafka"], indirect=True)


@on_both_brokers
def test_a_topic_is_threaded_from_its_start_and_final_links_are_published(kafka, run, rows, store):
    kafka.send(map(payload, random_chat(60)), compression_type="gzip")
    daemon = run("--max-wait", 1, kafka=kafka.table(output_topic=kafka.out))
    eventually(lambda: len(kafka.assignments()) >= 60, "silence to end the last waits")
    daemon.stop()
    assert kafka.assignments() == [each.to_dict() for each in store.export()]
    assert kafka.committed() == 60


@on_both_brokers
def test_a_topic_can_have_its_own_shape(kafka, run, rows):
    fields = {"channel": "$key", "id": "$offset", "time": "$timestamp", "speaker": "by.name"}
    kafka.send([{"by": {"name": "ana"}, "text": "hi"}] * 2)
    run(kafka=kafka.table(fields=fields))
    eventually(lambda: len(rows()) == 2)
    assert {(row.channel, row.speaker, row.text) for row in rows()} == {("#key", "ana", "hi")}


@pytest.mark.parametrize(
    ("kafka", "database"),
    [("noida", "sqlite"), ("noida", "postgresql"), ("librdkafka", "sqlite")],
    indirect=True,
)
def test_no_bad_payload_stalls_a_partition(kafka, run, rows):
    kafka.send([*PAYLOADS, None])
    daemon = run(kafka=kafka.table())
    eventually(lambda: kafka.committed() == len(PAYLOADS) + 1)  # The tombstone is no reject.
    daemon.stop()
    check_results(rows, "kafka")
    assert "yesterday" not in daemon.log.read_text()


@on_both_brokers
@on_postgresql
def test_while_the_database_is_down_nothing_is_acknowledged(kafka, run, rows, postgres, store):
    daemon = run(kafka=kafka.table())
    daemon.logged("assigned")
    postgres.kill()
    try:
        kafka.send(map(payload, random_chat(20)))
        daemon.logged("storage is away", 8)
        assert kafka.committed() == 0
    finally:
        postgres.start()
        store.database.close()
    eventually(lambda: kafka.committed() == 20)
    assert len(rows()) == 20


def test_no_link_becomes_final_while_the_broker_is_down(tmp_path, cleanup, run, rows):
    broker = cleanup.enter_context(Noida(tmp_path))
    kafka = Topics(broker.address)
    daemon = run("--max-wait", 6, kafka=kafka.table(instance="one"))
    kafka.send([payload(said(0))])
    eventually(lambda: rows() and rows()[0].stage == "settled")
    broker.stop()
    daemon.logged("disconnected", 4)
    assert rows()[0].stage == "settled"
    broker.start()
    eventually(lambda: rows()[0].stage == "final")


@on_both_brokers
def test_a_channel_that_spans_partitions_is_reported_and_still_threaded(kafka, run, rows):
    daemon = run(kafka=kafka.table())
    for number in range(2):
        kafka.send([payload(said(number))], partition=number)
    assert daemon.logged("a channel spans partitions")["channel"] == "#help"
    eventually(lambda: [row.decided_by for row in rows()] == ["default"] * 2)


def test_tls_and_sasl_let_in_only_the_right_password(tmp_path, cleanup, run, rows):
    broker = cleanup.enter_context(Noida(tmp_path))
    proxy = cleanup.enter_context(SaslProxy(tmp_path, broker, "unbraid", "opensesame"))
    kafka = Topics(broker.address)
    kafka.send([payload(said(0))])
    secure = {"servers": [f"127.0.0.1:{proxy.port}"], "tls": True, "sasl_user": "unbraid"}
    right, wrong = ({"KAFKA_SASL_PASSWORD": word} for word in ("opensesame", "hunter2"))
    assert "is not trusted" in run(kafka=kafka.table(**secure), env=right).last_error()
    table = kafka.table(**secure, ca_file=proxy.ca_file)
    assert "SASL authentication failed" in run(kafka=table, env=wrong).last_error()
    run(kafka=table, env=right)
    eventually(rows)
