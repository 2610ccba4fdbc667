"""The bot's commands on Matrix."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.servers.process import eventually
from unbraid.connectors.matrix.commands import as_notice


@pytest.mark.slow
def test_commands_are_answered_in_private_and_only_for_members(scene):
    ana, bo, bot, room = scene.ana, scene.bo, scene.bot, scene.room
    question = ana.say(room, "which cone?")
    ana.say(room, "!forgetme")
    with scene.listening() as running:
        scene.relay.limited = {b"/send/"}
        ana.say(room, "!thread", {"m.in_reply_to": {"event_id": question}})
        assert scene.notices(ana, 1) == [as_notice([f"thread of {[scene.alias]}"])]
        assert [(r.account, r.message_id) for r in running.requests] == [(ana.id, question)]

        direct = bo.create_room("trusted_private_chat", is_direct=True, invite=[bot.id])
        bo.say(direct, f"threads #{ana.name}")
        eventually(lambda: direct in bot.rooms())
        assert scene.notices(bo, 1, direct)[0]["body"] == f"threads of {[scene.alias]}"
        heard = scene.stored()
        bo.call("POST", f"rooms/{room}/leave")
        running.do(running.connector.tell(next(m for m in heard if m.account == bo.id), ["no"]))
        bo.say(direct, f"threads {scene.alias}")
        assert scene.notices(bo, 2, direct)[1]["body"] == "threads of []"
        bo.call("POST", f"rooms/{direct}/invite", user_id=ana.id)
        bo.say(direct, "!help")
        scene.settle()
        running.do(running.connector.tell(next(m for m in heard if m.id == question), ["see 12"]))
        assert scene.notices(ana, 2)[1]["body"] == "see 12"
    assert len(running.requests) == 3
    assert list(bot.direct_rooms()) == [ana.id]
    assert len(bot.rooms()) == 3
    assert scene.texts() == ["which cone?"]
    assert [e["type"] for e in ana.events(room) if e["sender"] == bot.id] == ["m.room.member"]


@pytest.mark.slow
def test_privacy_commands_that_were_missed_are_run_once_and_in_order(scene):
    ana, bo, bot, room = scene.ana, scene.bo, scene.bot, scene.room
    other = ana.create_room()
    scene.table["rooms"].append(other)
    direct = bo.create_room("trusted_private_chat", is_direct=True, invite=[bot.id])

    def verbs(running, user):
        return [each.command.verb for each in running.requests if each.account == user.id]

    ana.say(room, "!forgetme")
    with scene.listening() as running:
        eventually(lambda: direct in bot.rooms())
    assert not running.requests
    ana.say(other, "!optin")  # This room is read last, but the later command must prevail.
    ana.say(room, "!forgetme")
    for text in ("!forgetme", "!threads", "!optin"):
        bo.say(room, text)
    with scene.listening() as running:
        assert (verbs(running, ana), verbs(running, bo)) == (["forgetme"], ["forgetme", "optin"])
        assert scene.notices(bo, 2)[1]["body"] == "optin of []"
        scene.relay.cut()
        ana.say(room, "!optin")
        bo.say(direct, "forgetme")
        eventually(running.tasks[0].done)
        scene.relay.is_cut = False
        running.reconnect()
        scene.notices(bo, 1, direct)
        scene.settle()
        assert (verbs(running, ana)[1:], verbs(running, bo)[2:]) == (["optin"], ["forgetme"])
    with scene.listening() as running:
        assert not running.requests


@given(st.lists(st.text("a@<>\r\n\0\u2028") | st.just("@room\n<b>" * 99), min_size=1))
def test_quoted_chat_stays_on_its_line_and_mentions_nobody(lines):
    notice = as_notice(lines)
    assert [len(line) <= 401 for line in notice.pop("body").split("\n")] == [True] * len(lines)
    assert notice == {"msgtype": "m.notice", "m.mentions": {}}
