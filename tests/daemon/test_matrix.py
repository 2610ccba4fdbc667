"""Runs the Matrix connector against a real Synapse."""

import asyncio
import json
import re
import shlex
from contextlib import contextmanager
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.cli.command import unbraid
from tests.runtime.test_replay import replay
from tests.servers.background import Background
from tests.servers.matrix import Relay, Synapse
from tests.servers.process import eventually, program
from unbraid.connectors.contract import Daemon, RefusedError
from unbraid.connectors.matrix import MatrixSettings
from unbraid.connectors.matrix.commands import as_notice
from unbraid.connectors.matrix.translation import Translator
from unbraid.core.delivery import ChannelInfo, Delivery
from unbraid.daemon.inbox import Inbox
from unbraid.daemon.services import OriginChat
from unbraid.formats.finding import read_file
from unbraid.storage.intake import receive

ROOT = Path(__file__).parents[2]
RECIPES = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/how-to/matrix.md").read_text(), re.DOTALL)
ENCRYPTION = {"type": "m.room.encryption", "content": {"algorithm": "m.megolm.v1.aes-sha2"}}


class InProcess(Background):
    """Runs a connector with the real inbox and storage, but links nothing."""

    def __init__(self, store, **settings):
        self.connector, self._store = MatrixSettings(**settings).connector(), store
        self.requests = []

    async def open(self):
        inbox = Inbox(self._store)
        chat = OriginChat("matrix", self._store)
        self._daemon = daemon = Daemon(inbox, self._answer, chat, None, None)
        self.tasks = [asyncio.create_task(job) for job in (self.connector.run(daemon), inbox.run())]

    def reconnect(self):
        """Run the same connector again, as the daemon does once a connection has ended."""

        async def run_again():
            await asyncio.gather(self.tasks[0], return_exceptions=True)
            self.tasks[0] = asyncio.create_task(self.connector.run(self._daemon))

        self.do(run_again())

    async def close(self):
        for task in self.tasks:
            task.cancel()
        await asyncio.gather(*self.tasks, return_exceptions=True)

    async def _answer(self, request):
        self.requests.append(request)
        return [f"{request.command.verb} of {list(request.channels.values())}"]


class Scene:
    """A new room with two people in it, and a bot that has yet to join."""

    def __init__(self, synapse, relay, store, monkeypatch):
        self.synapse, self.relay, self.store, self.patch = synapse, relay, store, monkeypatch
        self.bot, self.ana, self.bo = map(synapse.register, ("unbraid", "ana", "bo"))
        self.alias = f"#{self.ana.name}:localhost"
        self.room = self.ana.create_room(room_alias_name=self.ana.name, name="Pottery")
        self.bo.join(self.room)
        self.table = {"homeserver": relay.url, "rooms": [self.alias]}
        monkeypatch.setenv("MATRIX_TOKEN", self.bot.token)

    @contextmanager
    def listening(self, **settings):
        with InProcess(self.store, **self.table | settings) as running:
            task = running.tasks[0]
            eventually(lambda: running.connector.is_listening(self.room) or task.done())
            assert not task.done(), task.exception()
            yield running

    def stored(self):
        return [each.message for each in self.store.export() if each.message.channel == self.room]

    def texts(self):
        return [each.text for each in self.stored() if each.kind != "system"]

    def settle(self):
        """Wait until all that was sent so far is stored."""
        last = self.ana.send(self.room, {}, "org.example.marker")
        eventually(lambda: last in [each.id for each in self.stored()])

    def notices(self, user, count, room=None):
        room = room or eventually(lambda: self.bot.direct_rooms().get(user.id))[0]

        def found():
            contents = [each["content"] for each in self.bot.events(room)]
            notices = [each for each in contents if each.get("msgtype") == "m.notice"]
            return len(notices) >= count and notices

        return eventually(found)


@pytest.mark.slow
def test_a_labelled_log_gets_replays_links_across_a_kill_and_a_cut(
    scene, run, rows, model, tmp_path
):
    log = read_file(ROOT / "examples/labelled/pottery.raw.txt")
    log = [each for each in log if each.kind != "system"]
    people = {name: scene.synapse.register(name) for name in {each.speaker for each in log}}
    for person in people.values():
        person.join(scene.room)
    said = []

    def say(lines):
        for line in lines:
            text = re.sub(
                r"\w+", lambda m: people[m[0]].name if m[0] in people else m[0], line.text
            )
            msgtype = "m.emote" if line.kind == "action" else "m.text"
            said.append(people[line.speaker].say(scene.room, text, msgtype=msgtype))

    login = RECIPES[0].replace('"unbraid"', f'"{scene.bot.name}"')
    program("curl")
    env = {"MATRIX_TOKEN": json.loads(scene.synapse.shell(login))["access_token"]}
    daemon = run(matrix=[scene.table], env=env)
    daemon.logged("caught up")
    say(log[:8])
    daemon.kill()
    say(log[8:14])
    daemon = run(matrix=[scene.table], env=env)
    daemon.logged("caught up")
    say(log[14:18])
    scene.relay.cut()
    say(log[18:24])
    daemon.logged("disconnected")
    scene.relay.is_cut = False
    daemon.logged("caught up", 2)
    say(log[24:])
    scene.ana.say(scene.room, "!search pinholes")
    assert "pinholes" in scene.notices(scene.ana, 1)[0]["body"].split("\n", 1)[1]
    for _ in range(model.deadline.lookahead):  # These make the links of the whole log final.
        scene.ana.send(scene.room, {}, "org.example.marker")
    scene.settle()
    eventually(lambda: all(row.stage == "final" for row in rows() if row.id in said))

    assert [row.id for row in rows() if row.kind != "system"] == said
    assert not rows("gaps")
    export = tmp_path / "export.json"
    events = [e for e in scene.ana.events(scene.room) if e["content"].get("body", " ")[0] != "!"]
    export.write_text(json.dumps({"room_name": "Pottery", "messages": events}))

    def links(assignments):
        return [
            (m.id, m.speaker, m.account, m.text, m.time, each.parent, each.thread)
            for each in assignments
            if (m := each.message).id in said
        ]

    live = links(scene.store.export())
    assert live == links(replay(model, read_file(export)))
    assert 1 < len({each[-1] for each in live}) < len(said) / 2
    assert env["MATRIX_TOKEN"] not in daemon.log.read_text()

    leaver = people[log[0].speaker]
    leaver.say(scene.room, "!forgetme")
    assert "I have erased" in scene.notices(leaver, 1)[0]["body"]
    leaver.say(scene.room, "not to be kept")
    leaver.edit(scene.room, said[0], "not to be kept")
    scene.settle()
    assert scene.texts()[0] == ""
    assert "not to be kept" not in scene.texts()
    assert leaver.id not in [each.account for each in scene.stored()]


@pytest.mark.slow
def test_an_export_adds_only_what_the_live_room_lacks(scene, database, tmp_path):
    said = [scene.ana.say(scene.room, f"kiln {number}") for number in range(6)]
    scene.bot.join(scene.room)
    with scene.listening(backfill=3):
        said.append(scene.bo.say(scene.room, "live"))
        scene.bo.say(scene.room, "!threads")
        scene.settle()
    assert scene.texts() == ["kiln 4", "kiln 5", "live"]
    export = {"room_name": "Pottery", "messages": scene.ana.events(scene.room)}
    (tmp_path / "export.json").write_text(json.dumps(export))
    recipe = RECIPES[-1].replace("#help:example.org", scene.alias).replace("chat.db", database)
    unbraid(*shlex.split(recipe.partition(">")[0])[1:], cwd=tmp_path)
    assert len(scene.store.channels()) == 1
    assert [each.id for each in scene.stored() if each.kind == "message"] == said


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


@pytest.mark.slow
def test_check_names_each_problem_and_joins_nothing(scene):
    def check(*rooms):
        return asyncio.run(MatrixSettings(**scene.table | {"rooms": rooms}).connector().check())

    ana, bot = scene.ana, scene.bot
    invited = ana.create_room("private_chat", invite=[bot.id])
    assert check(scene.alias, invited) == f"{bot.id}, will join {scene.alias}, will join {invited}"
    private, secret = ana.create_room("private_chat"), ana.create_room(initial_state=[ENCRYPTION])
    problems = f"{private}: it is private.*{secret}: it is encrypted.*#none:localhost: .*not found"
    with pytest.raises(RefusedError, match=problems):
        check(private, secret, "#none:localhost")
    assert bot.rooms() == []

    with scene.listening(rooms=[secret, private, scene.room]) as running:
        assert not running.connector.is_listening(secret)
    assert list(scene.store.titles().values()) == [scene.alias]
    assert check(scene.alias) == f"{bot.id}, in {scene.alias}"
    with pytest.raises(RefusedError, match="it is encrypted"):
        check(secret)
    scene.patch.setenv("MATRIX_TOKEN", "syt_wrong")
    with pytest.raises(RefusedError, match="refused the token in MATRIX_TOKEN: M_UNKNOWN_TOKEN"):
        check(scene.alias)


@pytest.fixture(scope="module")
def synapse(tmp_path_factory):
    with Synapse(tmp_path_factory.mktemp("synapse")) as server:
        yield server


@pytest.fixture
def scene(synapse, cleanup, store, monkeypatch):
    return Scene(synapse, cleanup.enter_context(Relay(synapse.port)), store, monkeypatch)


_KEYS = "body msgtype m.relates_to m.in_reply_to m.new_content rel_type event_id redacts membership"
_VALUES = st.sampled_from([None, 1, "", "\0\ud800", "m.text", "m.replace", "m.thread", "$a", []])
_CONTENT = st.recursive(_VALUES, lambda each: st.dictionaries(st.sampled_from(_KEYS.split()), each))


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


@given(st.lists(st.text("a@<>\r\n\0\u2028") | st.just("@room\n<b>" * 99), min_size=1))
def test_quoted_chat_stays_on_its_line_and_mentions_nobody(lines):
    notice = as_notice(lines)
    assert [len(line) <= 401 for line in notice.pop("body").split("\n")] == [True] * len(lines)
    assert notice == {"msgtype": "m.notice", "m.mentions": {}}
