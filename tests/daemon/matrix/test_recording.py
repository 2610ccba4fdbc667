"""What is stored from Matrix, live and after downtime."""

import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.daemon.matrix.conftest import ENCRYPTION
from tests.servers.process import eventually
from unbraid.connectors.matrix import MatrixSettings
from unbraid.connectors.matrix.translation import Translator
from unbraid.core.delivery import ChannelInfo, Delivery
from unbraid.storage.intake import receive

_KEYS = "body msgtype m.relates_to m.in_reply_to m.new_content rel_type event_id redacts membership"


_VALUES = st.sampled_from([None, 1, "", "\0\ud800", "m.text", "m.replace", "m.thread", "$a", []])


_CONTENT = st.recursive(_VALUES, lambda each: st.dictionaries(st.sampled_from(_KEYS.split()), each))


@pytest.mark.slow
def test_replies_edits_and_redactions_are_the_same_live_and_after_downtime(scene, rows):
    ana, bo, room = scene.ana, scene.bo, scene.room

    def talk():
        root = ana.say(room, "typo")
        reply = {"m.in_reply_to": {"event_id": root}}
        quoted = bo.say(room, f"> <{ana.id}> typo\n> more\n\nyes", reply)
        thread = {"rel_type": "m.thread", "event_id": root, "m.in_reply_to": {"event_id": quoted}}
        ana.say(room, "nods", thread | {"is_falling_back": True}, "m.emote")
        ana.say(room, "> my own quotation\n\nso", thread)
        ana.edit(room, root, "mended")
        bo.edit(room, root, "not mine to edit")
        withdrawn = ana.edit(room, root, "withdrawn")
        regret = bo.say(room, "regret")
        bo.edit(room, regret, "more regret")
        bo.redact(room, regret)
        reaction = {"rel_type": "m.annotation", "event_id": root, "key": "x"}
        bo.send(room, {"m.relates_to": reaction}, "m.reaction")
        bo.send(room, {"msgtype": "m.text", "body": "odd", "m.relates_to": {"m.in_reply_to": 1}})
        return withdrawn, [
            ("message", "mended", None, False),
            ("message", "yes", root, False),
            ("action", "nods", root, True),
            ("message", "> my own quotation\n\nso", quoted, True),
            ("message", "", None, False),
        ]

    def seen():
        spoken = [each for each in scene.stored() if each.kind != "system"]
        return [(each.kind, each.text, each.reply_to, each.in_thread) for each in spoken]

    with scene.listening():
        withdrawn, live = talk()
        scene.settle()
        assert scene.texts()[0] == "withdrawn"
        ana.redact(room, withdrawn)
        scene.settle()
        assert seen() == live
    _, missed = talk()
    scene.relay.limited = {b"/messages", b"/sync"}
    scene.patch.setattr("unbraid.connectors.matrix.history.PAGE_SIZE", 4)
    with scene.listening():
        assert seen() == [*live, ("message", "withdrawn", None, False), *missed[1:]]
    assert (len(rows("rejects")), scene.relay.limited) == (2, set())


@pytest.mark.slow
def test_what_a_limited_sync_leaves_out_is_read_from_history(scene):
    scene.patch.setattr("unbraid.connectors.matrix.api.TIMELINE_LIMIT", 2)
    with scene.listening() as running:

        async def say_while_the_connector_is_blocked():
            for number in range(8):
                scene.ana.say(scene.room, str(number))

        running.do(say_while_the_connector_is_blocked())
        scene.settle()
    assert scene.texts() == list("01234567")


@pytest.mark.slow
def test_history_that_cannot_be_read_is_a_gap(scene, rows):
    ana, room = scene.ana, scene.room
    ana.call("PUT", f"rooms/{room}/state/m.room.history_visibility", history_visibility="joined")
    with scene.listening() as running:
        ana.say(room, "heard")
        ana.call("POST", f"rooms/{room}/kick", user_id=scene.bot.id)
        eventually(lambda: scene.texts() and not running.connector.is_listening(room))
        ana.say(room, "hidden")
        ana.call("POST", f"rooms/{room}/invite", user_id=scene.bot.id)
        eventually(running.tasks[0].done)
    with scene.listening():
        assert [gap.reason for gap in rows("gaps")] == ["the bot was not in the room"]
    foreign = ChannelInfo(room, scene.alias, "from-another-server")
    receive(scene.store.database, [Delivery("matrix", channel_infos=[foreign])])
    ana.say(room, "recent")
    with scene.listening():
        assert rows("gaps")[-1].reason == "history was refused"
    assert scene.texts() == ["heard", "recent"]


@pytest.mark.slow
@pytest.mark.parametrize("how", ["encrypt", "ban"])
def test_a_room_that_was_closed_during_downtime_is_read_to_its_end(scene, rows, how):
    ana, bot = scene.ana, scene.bot
    closed = ana.create_room("private_chat", invite=[bot.id])
    scene.table["rooms"].append(closed)
    regret = ana.say(closed, "regret")
    with scene.listening():
        pass
    ana.say(closed, "new")
    ana.redact(closed, regret)
    ana.say(closed, "!optin")
    if how == "encrypt":
        ana.call("PUT", f"rooms/{closed}/state/m.room.encryption", **ENCRYPTION["content"])
    else:
        ana.call("POST", f"rooms/{closed}/ban", user_id=bot.id)
    ana.say(closed, "too late")
    for expected in (["optin"], []):
        with scene.listening() as running:
            assert [each.command.verb for each in running.requests] == expected
        texts = [row.text for row in rows() if row.kind != "system"]
        assert texts == ["", "new"]
        assert not rows("gaps")


@pytest.mark.slow
def test_a_ban_is_a_gap_only_if_something_cannot_be_read(scene, rows):
    ana = scene.ana
    closed = ana.create_room()
    scene.table["rooms"].append(closed)
    with scene.listening() as running:
        ana.call("POST", f"rooms/{closed}/ban", user_id=scene.bot.id)
        scene.settle()
        eventually(lambda: closed not in running.connector._session.rooms.joined)
    for _ in range(2):
        with scene.listening():
            assert not rows("gaps")
    mid_history = ana.call("GET", f"rooms/{closed}/messages?dir=b&limit=2")["end"]
    interrupted = ChannelInfo(closed, "#closed", mid_history)
    receive(scene.store.database, [Delivery("matrix", channel_infos=[interrupted])])
    with scene.listening():
        assert [gap.reason for gap in rows("gaps")] == ["history was refused"]


@pytest.mark.slow
def test_an_edit_can_be_withdrawn_after_a_reconnection(scene):
    ana, bot = scene.ana, scene.bot
    other = ana.create_room()
    with scene.listening(rooms=[scene.alias, other]) as running:
        edit = ana.edit(scene.room, ana.say(scene.room, "original"), "a password")
        eventually(lambda: scene.texts() == ["a password"])
        ana.call("POST", f"rooms/{other}/kick", user_id=bot.id)
        ana.call("POST", f"rooms/{other}/invite", user_id=bot.id)
        running.reconnect()
        ana.redact(scene.room, edit)
        scene.settle()
    assert scene.texts() == ["original"]


@given(st.sampled_from(["m.room.message", "m.room.member", "m.room.redaction"]), _CONTENT)
def test_an_event_with_any_content_is_read_or_rejected(kind, content):
    class Empty:
        async def between(self, *_):
            return []

    event = {"type": kind, "event_id": "$b", "sender": "@ana:x", "origin_server_ts": 1}
    translator = Translator(MatrixSettings(homeserver="https://x", rooms=["!r"]), None, Empty(), {})
    delivery = asyncio.run(translator.translate("!r", [event | {"content": content}]))
    assert len(delivery) <= 1
    for each in [*delivery.messages, *delivery.edits]:
        assert b"\0" not in (each.id + each.text).encode()
