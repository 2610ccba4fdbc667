import asyncio

from tests.chat import START, payload, random_chat, said
from tests.daemon.payloads import PAYLOADS, check_results
from tests.databases import on_postgresql
from tests.servers.daemon import configure
from tests.servers.in_process import running
from tests.servers.process import eventually
from unbraid.cli.check import check
from unbraid.connectors.mqtt import MqttSettings
from unbraid.core.message import ChannelKey
from unbraid.storage.queries import gaps_since


def test_no_bad_payload_stalls_a_topic(mosquitto, run, rows):
    run(mqtt=mosquitto.table()).logged("connected")
    mosquitto.send(PAYLOADS)
    eventually(lambda: any(row.id == "8" for row in rows()))
    check_results(rows, "mqtt")


def test_a_topic_can_have_its_own_shape(mosquitto, run, rows):
    fields = {"channel": "$topic", "id": "$random", "time": "$timestamp", "speaker": "by.name"}
    mosquitto.send([{"by": {"name": "bo"}, "text": "stale"}], retain=True)
    run("--max-wait", 1, mqtt=mosquitto.table(fields=fields)).logged("connected")
    mosquitto.send([{"by": {"name": "ana"}, "text": "hi"}] * 2)
    eventually(lambda: [row.stage for row in rows()] == ["final"] * 2)
    assert {(row.channel, row.speaker, row.text) for row in rows()} == {("chat/help", "ana", "hi")}


def test_the_session_outlasts_the_daemon_and_the_broker(mosquitto, run, rows):
    messages = list(map(payload, random_chat(90)))
    daemon = run(mqtt=mosquitto.table())
    daemon.logged("connected")
    mosquitto.send(messages[:30])
    daemon.stop()
    mosquitto.send(messages[30:60])
    run(mqtt=mosquitto.table()).logged("connected")
    mosquitto.stop()
    mosquitto.start()
    mosquitto.send(messages[60:])
    eventually(lambda: len(rows()) == 90)
    assert [row.id for row in rows()] == [each["id"] for each in messages]


@on_postgresql
def test_what_arrives_while_the_database_is_down_is_not_acknowledged(
    mosquitto, run, rows, postgres, store
):
    daemon = run(mqtt=mosquitto.table())
    daemon.logged("connected")
    postgres.kill()
    try:
        mosquitto.send(map(payload, random_chat(50)))
        daemon.logged("storage is away", 6)
        daemon.kill()
        run(mqtt=mosquitto.table()).logged("storage is away")  # a new daemon waits too
    finally:
        postgres.start()
        store.database.close()
    eventually(lambda: len(rows()) == 50)


def test_tls_lets_in_only_the_right_password(mosquitto, run, rows):
    secure = {"port": mosquitto.tls_port, "tls": True, "user": "unbraid"}
    right, wrong = ({"MQTT_PASSWORD": word} for word in ("opensesame", "hunter2"))
    assert "is not trusted" in run(mqtt=mosquitto.table(**secure), env=right).last_error()
    table = mosquitto.table(**secure, ca_file=mosquitto.ca_file)
    assert "not authorised" in run(mqtt=table, env=wrong).last_error()
    run(mqtt=table, env=right).logged("connected")
    mosquitto.send([payload(said(0))])
    eventually(rows)


def test_only_a_session_that_the_broker_has_lost_leaves_a_gap(
    mosquitto, model, store, rows, tmp_path
):
    def hear(number):
        with running(MqttSettings(**mosquitto.table()[0]), model, store) as logged:
            eventually(lambda: logged("connected"))
            mosquitto.send([payload(said(number))])
            eventually(lambda: len(rows()) == number + 1)
        return [gap.start for gap in gaps_since(store.database, ChannelKey("mqtt", "#help"), START)]

    assert hear(0) == hear(1) == []
    mosquitto.stop()
    (tmp_path / "mosquitto.db").unlink()
    mosquitto.start()
    assert hear(2) == hear(3) == [said(1).time]


def test_a_check_joins_no_shared_subscription(mosquitto):
    def try_topics(*topics):
        table = MqttSettings(**mosquitto.table(topics=topics)[0])
        return asyncio.run(table.connector().check())

    assert try_topics("$share/g/chat/#") == "connected; did not try the shared $share/g/chat/#"
    assert try_topics("$share/g/chat/#", "news").startswith("subscribed to news;")
    assert " news" in mosquitto.log.read_text()
    assert "$share" not in mosquitto.log.read_text()


def test_mqtt_works_where_the_default_event_loop_cannot_watch_sockets(
    mosquitto, database, tmp_path, monkeypatch, capsys
):
    class LikeWindows(asyncio.SelectorEventLoop):
        def add_reader(self, *_):
            raise NotImplementedError

    monkeypatch.setattr(asyncio.events, "new_event_loop", LikeWindows)
    monkeypatch.setattr("unbraid.daemon.logs.configure_logging", lambda: None)
    configure(tmp_path, {"mqtt": mosquitto.table()})
    check(config=tmp_path / "unbraid.toml", db=database)
    assert "ok   mqtt" in capsys.readouterr().out
