"""Runs the daemon, with the real Bolt client, against a fake Slack server."""

import json

import pytest

from tests.cli.command import unbraid
from tests.databases import on_postgresql
from tests.servers.process import eventually
from tests.servers.slack import TOKENS


@pytest.fixture
def start(slack, run):
    def start_and_catch_up(*arguments, **settings):
        daemon = run(*arguments, slack=slack.table(**settings), env=TOKENS)
        daemon.logged("caught up")
        return daemon

    return start_and_catch_up


def acknowledged(slack):
    eventually(lambda: not slack.unacknowledged, "every event to be acknowledged")


def test_live_messages_get_names_plain_text_and_links(slack, start, rows, database):
    daemon = start("--max-wait", 2)
    slack.say("<@U2> has joined the channel", "U2", subtype="channel_join")
    question = slack.say("is <https://example.org/k|this kiln> &lt;ok&gt; &amp;amp; safe? <!here>")
    slack.say("anybody for lunch in <#C9|canteen>", "U404")
    slack.say("<@U1> yes, see <https://example.org>", "U2")
    slack.say("waves", subtype="me_message")
    slack.say("", None, subtype="bot_message", bot_id="B1", attachments=[{"fallback": "900 C"}])
    slack.say("thanks", thread_ts=question)
    slack.say("all fine", thread_ts=question, subtype="thread_broadcast")
    slack.send({"channel_type": "im", "user": "U1", "text": "private"}, "D1")
    slack.send(slack.messages["C1"][question])
    slack.send({"subtype": "message_deleted"})
    acknowledged(slack)
    eventually(lambda: {row.stage for row in rows()} == {"final"})

    assert [(row.kind, row.speaker, row.text) for row in rows()] == [
        ("system", "bodhran", "has joined the channel"),
        ("message", "Ana Lopez", "is this kiln (https://example.org/k) <ok> &amp; safe? @here"),
        ("message", "U404", "anybody for lunch in #canteen"),
        ("message", "bodhran", "@Ana Lopez yes, see https://example.org"),
        ("action", "Ana Lopez", "waves"),
        ("message", "B1", "900 C"),
        ("message", "Ana Lopez", "thanks"),
        ("message", "Ana Lopez", "all fine"),
    ]
    assert rows()[3].parent == question
    stated = [(row.parent, row.decided_by, row.in_thread) for row in rows()[-2:]]
    assert stated == [(question, "platform", True), (question, "platform", False)]
    assert len(rows("rejects")) == 1
    exported = unbraid("export", "--db", database, "--channel", "#help").stdout.splitlines()
    assert [json.loads(line)["channel"] for line in exported] == ["C1"] * 8
    assert "kiln" not in daemon.log.read_text()
    assert all(line.startswith("{") for line in daemon.log.read_text().splitlines())


def test_edits_and_deletions_change_the_text_and_keep_the_link(slack, start, rows):
    start()
    question = slack.say("typo")
    answer = slack.say("secret", "U2", thread_ts=question)
    stale = slack.edit(question, "first try")
    slack.edit(question, "second try")
    slack.send(stale)
    original = slack.messages["C1"][answer]
    slack.delete(answer)
    slack.send(original)
    acknowledged(slack)
    eventually(lambda: rows()[-1].stage != "received")
    assert [(row.text, row.parent) for row in rows()] == [("second try", None), ("", question)]


def test_after_downtime_all_missed_changes_are_read_from_history_within_the_rate_limit(
    slack, start, rows
):
    daemon = start()
    old, edited, deleted = (slack.say(text) for text in ("old", "typo", "regret"))
    doomed_reply = slack.say("also regret", thread_ts=old)
    said = [old, edited, deleted, doomed_reply, *(slack.say("before") for _ in range(20))]
    acknowledged(slack)
    daemon.stop()

    slack.edit(edited, "mended")
    slack.delete(deleted)
    slack.delete(doomed_reply)
    for number in range(30):
        said.append(slack.say("meanwhile"))
        said.append(slack.say("reply", thread_ts=old if number % 2 else said[-1]))
    slack.titles["C2"] = "new"
    slack.say("elsewhere", channel="C2")
    slack.limited.update({"conversations.history": 1, "conversations.replies": 1, "users.info": 1})
    start()

    assert [row.id for row in rows() if row.channel == "C1"] == said
    assert [row.text for row in rows()[:4]] == ["old", "mended", "", ""]
    assert rows()[-1].text == "elsewhere"
    assert (slack.limited.total(), slack.too_soon) == (0, 0)


def test_what_is_said_during_catch_up_comes_after_the_backlog(slack, run, rows):
    said = [slack.say("backlog") for _ in range(20)]
    slack.limited["conversations.history"] = 1
    run(slack=slack.table(), env=TOKENS).logged("connected")
    said += [slack.say("live") for _ in range(5)]
    acknowledged(slack)
    assert [row.id for row in rows()] == said


def test_a_new_channel_starts_with_its_backfill_and_never_reaches_further(slack, start, rows):
    said = [slack.say("long ago") for _ in range(30)]
    start(backfill=10).stop()
    said.append(slack.say("a reply to something older", thread_ts=said[0]))
    start(backfill=10)
    assert [row.id for row in rows()] == said[20:]


def test_when_slack_asks_for_a_new_connection_nothing_is_missed(slack, start, rows):
    daemon = start()
    slack.refresh()
    daemon.logged("disconnected")
    slack.say("in between")
    daemon.logged("caught up", 2)
    assert [row.text for row in rows()] == ["in between"]


def test_no_event_is_stored_ahead_of_one_that_failed(slack, start, rows):
    daemon = start()
    slack.say("1")
    acknowledged(slack)
    slack.errors["users.info"] = ["internal_error"]
    slack.say("2", "U2")
    slack.say("3")
    daemon.logged("caught up", 2)
    assert [row.text for row in rows()] == ["1", "2", "3"]


def test_a_channel_whose_history_was_refused_catches_up_on_its_next_message(slack, start, rows):
    slack.say("missed")
    slack.errors["conversations.history"] = ["not_in_channel"]
    start()
    slack.say("live")
    acknowledged(slack)
    assert [row.text for row in rows()] == ["missed", "live"]


def test_the_oldest_message_can_be_deleted_during_downtime_too(slack, start, rows):
    oldest, _ = slack.say("regret"), slack.say("kept")
    start().stop()
    slack.delete(oldest)
    start()
    assert [row.text for row in rows()] == ["", "kept"]


@on_postgresql
def test_while_the_database_is_down_nothing_is_acknowledged(slack, start, rows, postgres, store):
    daemon = start()
    postgres.kill()
    try:
        slack.say("hello")
        daemon.logged("storage is away", 6)
        assert slack.unacknowledged
    finally:
        postgres.start()
        store.database.close()
    acknowledged(slack)
    assert len(rows()) == 1


@pytest.mark.parametrize(
    ("variable", "token", "complaint"),
    [
        ("SLACK_BOT_TOKEN", "xoxb-bad", "refused the token in SLACK_BOT_TOKEN"),
        ("SLACK_APP_TOKEN", "xapp-bad", "refused the token in SLACK_APP_TOKEN"),
        ("SLACK_APP_TOKEN", "xoxb-good", "swapped"),
    ],
)
def test_a_wrong_token_stops_the_daemon(slack, run, variable, token, complaint):
    daemon = run(slack=slack.table(), env=TOKENS | {variable: token})
    assert complaint in daemon.last_error()
    assert token not in daemon.log.read_text()
