"""The routes that the page keeps itself current by."""

from datetime import timedelta

import pytest
from fastapi.testclient import TestClient
from msgspec.structs import replace

from tests.chat import START
from tests.databases import on_both
from tests.threads.shed import linked
from unbraid.config.threads import ThreadSettings
from unbraid.core.delivery import Delivery, Edit
from unbraid.core.message import ChannelKey
from unbraid.storage import channels, search
from unbraid.storage.erasure import delete_before, forget
from unbraid.storage.intake import receive
from unbraid.storage.marks import Mark, set_mark
from unbraid.threads.queries import Threads
from unbraid.web.app import create_app
from unbraid.web.events import Events
from unbraid.web.reader import Reader

CHAT = [("ana", "is the kiln free?", None), ("bo", "until noon", 0), ("ana", "thanks", 1)]


@pytest.fixture
def api(store):
    store.add(linked(CHAT))
    reader = Reader(store, Threads(store, ThreadSettings(encoder="none")))
    with TestClient(create_app(reader, Events(reader), None), "http://localhost/api/v1") as client:
        yield client


def get(api, path, **query):
    return api.get(path, params=query).raise_for_status().json()


def elsewhere(lines, channel="#shed"):
    return [replace(each, message=replace(each.message, channel=channel)) for each in linked(lines)]


@on_both
def test_new_messages_are_listed_and_every_other_change_asks_for_a_reload(api, store):
    def since(change):
        cursor = get(api, "changes")["cursor"]
        change()
        found = get(api, "changes", cursor=cursor, channel="#help")
        assert not get(api, "changes", cursor=found["cursor"])["reload"]
        return "reload" if found["reload"] else [each["text"] for each in found["messages"]]

    database, shed = store.database, ChannelKey("", "#shed")
    assert since(lambda: store.add(linked([("cy", "hello", None)], start=3))) == ["hello"]
    assert since(lambda: store.add(elsewhere(CHAT))) == []
    assert since(lambda: set_mark(database, 1, Mark("solved"))) == ["is the kiln free?"]
    for change in (
        lambda: receive(database, [Delivery("", edits=[Edit("#shed", "0", "", 1)])]),
        lambda: channels.rename(database, {shed: shed._replace(channel="#barn")}),
        lambda: store.add(linked([("cy", "spam", None)] * 201, start=10)),
        lambda: forget(database, "cy", "*"),
        lambda: delete_before(database, START + timedelta(seconds=1)),
    ):
        assert since(change) == "reload"
    assert get(api, "changes", cursor=10**6)["reload"]


def test_a_correction_can_depend_on_the_parent_that_the_message_has(api):
    def put(**correction):
        return api.put("messages/3/parent", json=correction).status_code

    assert [put(parent=1, if_parent=each) for each in (None, 1, 2, 2)] == [409, 409, 200, 409]
    assert [put(parent=None), put(parent=2, if_parent=None)] == [200, 200]


@on_both
def test_a_thread_can_be_read_backwards_and_has_its_question_and_answer(api, store):
    set_mark(store.database, 1, Mark("solved", 2))
    thread = get(api, "threads/1", before=4, limit=2)
    assert [each["number"] for each in thread["messages"]] == [2, 3]
    assert [thread[f"{part}_message"]["number"] for part in ("question", "answer")] == [1, 2]
    (listed,) = get(api, "threads", channel="#help")["threads"]
    assert listed["answer_message"]["text"] == "until noon"


@on_both
@pytest.mark.parametrize("few_channels", [1, 50])
def test_search_covers_all_channels_unless_one_is_named(api, store, monkeypatch, few_channels):
    def found(**query):
        return [each["channel"] for each in get(api, "search", q="kilns", **query)["threads"]]

    monkeypatch.setattr(search, "_FEW_CHANNELS", few_channels)
    store.add(elsewhere(CHAT))
    assert found() == found(origin="") == ["#shed", "#help"]
    assert (found(channel="#help"), found(before=4), found(origin="x")) == (
        ["#help"],
        ["#help"],
        [],
    )
