"""Every kind of connector in one configuration."""

import pytest

from tests.chat import payload, said
from tests.cli.command import unbraid
from tests.daemon.test_irc import table
from tests.servers.daemon import configure
from tests.servers.process import eventually
from tests.servers.slack import TOKENS


@pytest.fixture
def tables(ircd, slack, kafka, mosquitto):
    irc = table(ircd, name="irc")
    return {"irc": irc, "slack": slack.table(), "kafka": kafka.table(), "mqtt": mosquitto.table()}


def test_sources_with_the_same_channel_stay_apart_and_outlive_each_other(
    tables, ircd, slack, kafka, mosquitto, run, rows
):
    daemon = run(env=TOKENS, **tables)
    daemon.logged("connected", 3)
    ircd.kill()
    assert daemon.logged("disconnected")["origin"] == "irc"
    kafka.send([payload(said(0, "quillfen"))])
    eventually(rows)
    mosquitto.send([payload(said(0, text="quillfen: hello"))])
    slack.say("hello")
    eventually(lambda: [row.stage for row in rows()] == ["settled"] * 3)
    daemon.stop()
    assert {(row.origin, row.parent) for row in rows()} == {
        (origin, None) for origin in ("kafka", "mqtt", "slack")
    }


def test_check_tries_everything_and_disturbs_nothing(tables, mosquitto, run, tmp_path):
    daemon = run(env=TOKENS, **tables)
    daemon.logged("connected", 3)
    configure(tmp_path, tables)
    report = unbraid("check", env=TOKENS, cwd=tmp_path).stdout
    names = ("model", "storage", *tables)
    assert {line.partition(":")[0] for line in report.splitlines()} == {f"ok   {n}" for n in names}
    assert "Pottery, in #help" in report
    assert not (tmp_path / "unbraid.db").exists()
    assert daemon.events("disconnected") == []

    mosquitto.kill()
    tables["kafka"][0]["topics"] = ["absent"]
    configure(tmp_path, tables)
    result = unbraid("check", env=TOKENS | {"SLACK_APP_TOKEN": ""}, cwd=tmp_path, fails=True)
    for finding in ("ok   irc", "FAIL mqtt", "no topic absent", "SLACK_APP_TOKEN is not set"):
        assert finding in result.stdout
    assert "3 check(s) failed" in result.stderr
