"""Storing and reading, on SQLite and PostgreSQL alike."""

from datetime import timedelta, timezone

from msgspec.structs import replace

from tests.chat import START, said
from tests.databases import on_both
from unbraid import Assignment
from unbraid.core.delivery import LAST_STAMP, ChannelInfo, Delivery, Edit, Gap, Reject
from unbraid.core.message import ChannelKey, Stage
from unbraid.storage.intake import receive

pytestmark = on_both

KEY = ChannelKey("", "#help")


def linked(message, stage=Stage.FINAL, thread="0"):
    return Assignment(message, None, thread, 0.5, "test", stage, message.time.timestamp())


def deliver(store, *messages, origin="", shard="", **more):
    return receive(store.database, [Delivery(origin, shard, list(messages), **more)])


def test_a_message_comes_back_as_it_went_in(store):
    time = START.astimezone(timezone(timedelta(hours=5))) + timedelta(microseconds=7)
    message = said(1, "ёж", "'); DROP TABLE messages; -- 🧶", kind="action", reply_to="0")
    assignment = linked(replace(message, time=time, origin="net", in_thread=True))
    store.add([assignment])
    assert list(store.export()) == [assignment]


def test_the_longest_names_fit_the_indexes(store):
    name = "".join(chr(0x10000 + number * 7919 % 60_000) for number in range(200))
    message = replace(said(0), id=name, channel=name[::-1], origin=name[1:] + "x")
    deliver(store, message, origin=message.origin)
    assert [each.message for each in store.export()] == [message]


def test_a_message_delivered_twice_is_stored_once_and_origins_do_not_mix(store):
    deliver(store, said(1), said(1, text="again"), said(0))
    deliver(store, said(1))
    deliver(store, said(1, origin="other"), origin="other")
    assert [each.message for each in store.export()] == [said(1), said(0), said(1, origin="other")]
    assert store.find(KEY, "1").stage == "received"


def test_each_channel_with_a_message_is_listed_once_and_in_order(store):
    assert store.channels() == []
    keys = [ChannelKey(origin, channel) for origin in "abc" for channel in ("x", "y")]
    for origin, channel in reversed(keys):
        messages = (said(number, channel=channel, origin=origin) for number in range(2))
        deliver(store, *messages, origin=origin)
    assert store.channels() == keys


def test_export_pages_through_everything_in_order(store):
    deliver(store, *(said(number, channel=f"#{number % 2}") for number in range(4500)))
    exported = store.export([ChannelKey("", "#1")])
    assert [int(each.message.id) for each in exported] == list(range(1, 4500, 2))


def test_a_gap_with_no_start_runs_from_the_last_message(store, rows):
    gap = Gap(KEY, None, START + timedelta(hours=1), "away")
    receive(store.database, [Delivery("", messages=[said(5)])], [gap])
    assert rows("gaps") == []
    receive(store.database, [], [gap])
    assert [(row.started, row.ended) for row in rows("gaps")] == [(said(5).time, gap.end)]


def test_the_latest_edit_wins_and_none_follows_a_deletion(store, rows):
    store.add([linked(said(1), thread="kept")])
    for text, stamp, result in (("b", 2, "b"), ("a", 1, "b"), ("", LAST_STAMP, ""), ("c", 3, "")):
        receipt = deliver(store, edits=[Edit("#help", "1", text, stamp)])
        assert (rows()[0].text, rows()[0].thread) == (result, "kept")
        assert receipt.edited == ({KEY} if text == result else set())


def test_a_reject_is_kept_whole_and_once(store, rows):
    for _ in range(2):
        deliver(store, rejects=[Reject("here", "why", b"\0\xff")])
    assert [(row.reason, row.payload) for row in rows("rejects")] == [("why", b"\0\xff")]


def test_a_listing_gives_a_channel_its_title_and_bookmark(store):
    deliver(store, said(10), said(11), said(20), channel_infos=[ChannelInfo("#help", "Help", "5")])
    assert (store.titles(), store.channel_infos("")) == ({KEY: "Help"}, [("#help", "Help", "5")])
    assert {each.id for each in store.between(KEY, "10", "19")} == {"10", "11"}
