"""Runs the Slack connector in this process, where its waits can be made short."""

import asyncio

import pytest
from msgspec.structs import replace
from structlog.testing import capture_logs

from tests.servers.process import eventually
from tests.servers.slack import TOKENS
from unbraid.connectors.contract import Daemon
from unbraid.connectors.slack import SlackSettings, connector


class Memory:
    """An inbox and the stored chat of one channel."""

    def __init__(self):
        self.messages, self.infos = {}, {}

    async def put(self, delivery):
        self.infos |= {info.channel: info for info in delivery.channel_infos}
        self.messages = {each.id: each for each in delivery.messages} | self.messages
        for edit in delivery.edits:
            self.messages[edit.id] = replace(self.messages[edit.id], text=edit.text)

    async def horizon(self):
        return None

    async def channel_infos(self):
        return list(self.infos.values())

    async def between(self, channel, lowest, highest):
        return [each for ts, each in self.messages.items() if lowest <= ts <= highest]


class Live:
    def __init__(self, slack, logs):
        self.slack, self.logs, self.memory = slack, logs, Memory()
        self.connector = SlackSettings(**slack.table()[0]).connector()
        self._running = None

    def start(self):
        self.stop()
        count, daemon = (
            len(self.logged("caught up")),
            Daemon(self.memory, None, self.memory, None, None),
        )
        self._running = asyncio.run_coroutine_threadsafe(
            self.connector.run(daemon), self.slack.loop
        )
        self.until(lambda: len(self.logged("caught up")) > count)

    def stop(self):
        if self._running:
            self._running.cancel()
            eventually(lambda: self.slack.socket is None and not self.connector.is_connected())

    def until(self, check):
        eventually(lambda: self._running.result() if self._running.done() else check())

    def acknowledged(self):
        self.until(lambda: not self.slack.unacknowledged)

    def logged(self, name):
        return [each for each in self.logs if each["event"] == name]

    def stored(self, field="text"):
        return [getattr(each, field) for _, each in sorted(self.memory.messages.items())]


@pytest.fixture
def live(slack, monkeypatch):
    for name, token in TOKENS.items():
        monkeypatch.setenv(name, token)
    with capture_logs() as logs:
        yield (live := Live(slack, logs))
        live.stop()


def test_what_the_hourly_limit_drops_is_read_from_history(slack, live, monkeypatch):
    monkeypatch.setattr(connector, "_LIMITED_PERIOD", 0.01)
    live.start()
    typo = slack.say("typo")
    live.acknowledged()
    slack.sends_events = False
    slack.edit(typo, "mended")
    slack.say("dropped")
    slack.limit_events()
    live.acknowledged()
    live.until(lambda: live.stored() == ["mended", "dropped"])
    assert "limited" in live.logged("events are missing")[0]["reason"]


def test_silence_makes_no_link_final_while_events_are_limited(slack, live):
    live.start()
    assert live.connector.is_listening("C1")
    slack.limit_events()
    live.acknowledged()
    assert not live.connector.is_listening("C1")


@pytest.mark.parametrize("in_thread", [False, True])
def test_events_that_stop_without_notice_are_found_missing(in_thread, slack, live, monkeypatch):
    monkeypatch.setattr(connector, "_CHECK_INTERVAL", 0.01)
    parent = slack.say("heard")
    live.start()
    calls = slack.calls["conversations.history"]
    live.until(lambda: slack.calls["conversations.history"] > calls + 2)
    assert not live.logged("events are missing")
    slack.sends_events = False
    slack.say("unheard", **({"thread_ts": parent} if in_thread else {}))
    live.until(lambda: live.stored() == ["heard", "unheard"])
    assert "disabled" in live.logged("events are missing")[0]["reason"]


def test_a_second_connection_to_the_app_is_reported(slack, live):
    slack.other_connections = 1
    live.start()
    live.until(lambda: live.logged("events are missing"))
    assert "its own app" in live.logged("events are missing")[0]["reason"]


def test_a_thread_is_not_read_again_for_a_reply_that_is_a_file_or_was_erased(slack, live):
    parent = slack.say("show me")
    photo = slack.say("", subtype="file_share", files=[{"name": "kiln.png"}], thread_ts=parent)
    erased = slack.say("mine", thread_ts=parent)
    live.start()
    messages = live.memory.messages
    messages[photo] = replace(messages[photo], text="")  # as earlier releases stored it
    messages[erased] = replace(messages[erased], text="", speaker="", account=None)
    live.start()
    assert live.stored() == ["show me", "[file: kiln.png]", ""]
    calls = slack.calls["conversations.replies"]
    live.start()
    assert slack.calls["conversations.replies"] == calls


def test_a_changed_profile_costs_one_lookup(slack, live):
    slack.say("one"), slack.say("two", "U2")
    live.start()
    slack.rename("U1", "Ana Ruiz")
    live.acknowledged()
    slack.say("three"), slack.say("four", "U2")
    live.acknowledged()
    assert live.stored("speaker") == ["Ana Lopez", "bodhran", "Ana Ruiz", "bodhran"]
    assert slack.calls["users.info"] == 3


def test_a_call_whose_connection_drops_is_retried_without_reconnecting(slack, live):
    live.start()
    slack.dropped["users.info"] = 1
    slack.say("hello")
    live.acknowledged()
    assert (live.stored("speaker"), slack.calls["users.info"]) == (["Ana Lopez"], 2)
