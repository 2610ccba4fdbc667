"""Runs the connector, with the real discord.py, against a fake Discord server."""

import asyncio
import json
import re
import shlex
import socket
from datetime import datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.cli.command import unbraid
from tests.servers.discord import (
    ANA,
    BO,
    BOT,
    FORUM,
    GUILD,
    HELP,
    HISTORY,
    OTHER,
    SECRET,
    STAFF,
    STRANGER,
    TOKEN,
    VIEW,
    Discord,
    overwrite,
)
from tests.servers.process import eventually
from unbraid.connectors.contract import Daemon, RefusedError
from unbraid.connectors.discord import DiscordSettings, commands, history
from unbraid.connectors.discord.commands import as_blocks
from unbraid.daemon.inbox import Inbox
from unbraid.daemon.services import OriginChat
from unbraid.storage.tables import gaps

ROOT = Path(__file__).parents[2]


@pytest.fixture
def discord(cleanup, monkeypatch):
    """The server. Within this process, no name but the loopback address can be resolved."""
    resolve = socket.getaddrinfo

    def only_loopback(host, *arguments, **options):
        assert host == "127.0.0.1"
        return resolve(host, *arguments, **options)

    async def no_pause(*_, **__):
        """The library otherwise waits for five seconds before it starts a second session."""

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    monkeypatch.setattr("discord.Client.before_identify_hook", no_pause)
    monkeypatch.setenv("DISCORD_TOKEN", TOKEN["DISCORD_TOKEN"])
    return cleanup.enter_context(Discord())


def connector_for(discord, **settings):
    return DiscordSettings(**discord.table(**settings)[0]).connector()


@pytest.fixture
def connect(discord, store):
    """Runs the connector in this process until it has caught up, and has stored what `act` does."""

    async def serve(act=lambda _: None, until_lost=False, answer=None, **settings):
        connector, inbox = connector_for(discord, **settings), Inbox(store)
        daemon = Daemon(inbox, answer, OriginChat("discord", store), None, None)
        running, storing = map(asyncio.create_task, (connector.run(daemon), inbox.run()))

        def script():
            eventually(
                lambda: running.done() or (connector._session and connector._session._is_idle)
            )
            if not running.done():
                act(connector)

        try:
            await asyncio.to_thread(script)
            if until_lost or running.done():
                await asyncio.wait_for(running, 90)
            await inbox.drained()
        finally:
            running.cancel()
            storing.cancel()
            await asyncio.gather(running, storing, return_exceptions=True)

    return lambda *act, **settings: asyncio.run(serve(*act, **settings))


def say_last(discord, rows, text="last"):
    """Events are stored in order, so all that came before this message has been stored too."""
    last = discord.say(text)
    eventually(lambda: last in [row.id for row in rows()])
    return last


def test_a_resumed_session_and_a_lost_one_miss_nothing_and_use_only_the_apis_gateway(
    discord, connect, rows
):
    said = []

    def act(_):
        for lose_session in (False, True):
            discord.drop(lose_session)
            said.extend([discord.say("meanwhile"), say_last(discord, rows)])
            assert discord.calls["identify"] == 1 + lose_session

    connect(act)
    assert [row.id for row in rows()] == said


def converse(discord):
    question = discord.say(f"<@{BO}> is this <:kiln:55> safe?")
    discord.say("", BO, type=7)
    discord.say("", STRANGER, reply_to=question, attachments=[ATTACHMENT])
    thread = discord.thread(question)
    discord.say("", channel=thread, type=21)
    inside = discord.say("yes", BO, thread)
    discord.say("thanks", ANA, thread, reply_to=inside)
    discord.say("private", channel=discord.thread(private=True))
    discord.say("not listed", channel=OTHER)
    discord.say("not listed", channel=discord.thread(parent=OTHER))
    post = discord.thread(parent=FORUM)
    discord.say("a post", channel=post, id=post)
    discord.say("a comment", BO, post)
    return [
        (HELP, "message", "Ana Lopez", ANA, "@Bo is this :kiln: safe?", None, False),
        (HELP, "system", "Bo", BO, "has joined", None, False),
        (HELP, "message", "stranger", STRANGER, "a.png", question, False),
        (HELP, "message", "Bo", BO, "yes", question, True),
        (HELP, "message", "Ana Lopez", ANA, "thanks", inside, True),
        (FORUM, "message", "Ana Lopez", ANA, "a post", None, False),
        (FORUM, "message", "Bo", BO, "a comment", post, True),
    ]


ATTACHMENT = {"id": "1", "filename": "a.png", "size": 1, "url": "", "proxy_url": ""}


@pytest.mark.parametrize("is_live", [True, False])
def test_events_and_history_give_the_same_names_replies_and_threads(
    discord, connect, rows, is_live
):
    expected = [] if is_live else converse(discord)

    def act(_):
        expected.extend(converse(discord) if is_live else [])
        say_last(discord, rows)

    connect(act, channels=[HELP, FORUM])
    found = [
        (r.channel, r.kind, r.speaker, r.account, r.text, r.reply_to, r.in_thread) for r in rows()
    ]
    assert found[:-1] == expected


@pytest.mark.parametrize("is_live", [True, False])
def test_edits_and_deletions_are_followed_live_and_after_downtime(discord, connect, rows, is_live):
    oldest, edited, first, second, kept = (discord.say(text) for text in "abcde")
    in_thread = discord.say("f", channel=discord.thread(edited))
    discord.say("h", channel=kept, reply_to=discord.say("g", channel=discord.thread(kept)))
    connect()

    def change():
        discord.edit(edited, "mended")
        discord.edit(in_thread, "also mended")
        discord.delete(oldest)
        discord.delete(first, second)
        discord.delete_thread(kept)

    if not is_live:
        change()
    connect(lambda _: (is_live and change(), say_last(discord, rows)))
    assert [row.text for row in rows()] == [
        "",
        "mended",
        "",
        "",
        "e",
        "also mended",
        "",
        "",
        "last",
    ]


def test_a_long_downtime_is_paged_in_order_within_the_rate_limit_and_runs_no_command(
    discord, connect, rows
):
    discord.now -= timedelta(days=9)
    said = [discord.say("long ago") for _ in range(30)][20:]
    connect(backfill=10)
    threads = [discord.thread(said[n], archived=n > 0) for n in range(3)]
    discord.say("!threads")
    for number in range(240):
        discord.now += timedelta(minutes=30)
        said.append(discord.say("meanwhile", channel=HELP if number % 8 else threads[number % 3]))
    broken = discord.say("broken", timestamp="yesterday")
    discord.limited = 2
    connect(backfill=10)
    assert [(row.id, bool(row.text)) for row in rows()] == [(each, True) for each in said]
    assert [row.place for row in rows("rejects")] == [f"{HELP} {broken}"]
    assert (discord.limited, discord.too_soon, discord.calls["POST"]) == (0, 0, 0)


def test_what_is_too_much_to_catch_up_on_is_a_gap(discord, connect, rows, store, monkeypatch):
    first = discord.say("before")
    connect()
    monkeypatch.setattr(history, "MAX_MISSED", 5)
    said = [discord.say("meanwhile") for _ in range(9)]
    connect()
    connect()
    assert [(row.id, bool(row.text)) for row in rows()] == [(m, True) for m in (first, *said[4:])]
    assert [gap.reason for gap in store.database.read(gaps.select())] == ["too much was missed"]


def test_lost_permissions_delete_nothing_and_the_channel_catches_up_when_they_return(
    discord, connect, rows, store
):
    def act(connector):
        discord.restrict(HELP, overwrite(BOT, deny=HISTORY))
        say_last(discord, rows, "heard")
        role = {"id": STAFF, "name": "staff", "permissions": "0"}
        discord.send("GUILD_ROLE_UPDATE", {"guild_id": GUILD, "role": role})
        say_last(discord, rows, "no new gap")
        discord.restrict(HELP, overwrite(BOT, deny=VIEW))
        discord.say("hidden")
        eventually(lambda: not connector._session._is_recording(HELP))
        discord.restrict(HELP, overwrite(BOT, deny=HISTORY))
        say_last(discord, rows, "new gap")
        discord.restrict(HELP)
        say_last(discord, rows)

    discord.say("before")
    connect(act)
    texts = ["before", "heard", "no new gap", "new gap", "hidden", "last"]
    assert [row.text for row in rows()] == texts
    assert [gap.reason for gap in store.database.read(gaps.select())] == ["history was refused"] * 2


@pytest.mark.parametrize("comes_back", [False, True])
def test_a_permission_that_is_lost_while_history_is_read_deletes_nothing(
    discord, connect, rows, comes_back
):
    discord.say("kept")
    connect()
    overwrites, is_lost = discord.channels[HELP]["permission_overwrites"], False

    def revoke_once(path):
        nonlocal is_lost
        if path[-1] == "messages" and not is_lost:
            is_lost = True
            overwrites.append(overwrite(BOT, deny=HISTORY))
        elif comes_back:
            overwrites.clear()

    discord.before_get = revoke_once
    connect()
    assert is_lost
    assert [row.text for row in rows()] == ["kept"]


@pytest.fixture
def bot():
    """Stands in for the daemon's bot, and lists the commands that it is given."""

    async def answer(request):
        asked.append((request.account, request.command.verb))
        return ["done"]

    asked = []
    return SimpleNamespace(answer=answer, asked=asked)


def test_missed_privacy_commands_run_once_in_order_however_busy_the_bot_is(
    discord, connect, rows, bot, monkeypatch
):
    monkeypatch.setattr(commands, "MAX_WAITING", 0)
    settings = {"answer": bot.answer, "channels": [HELP, OTHER]}
    discord.say("!forgetme")
    connect(**settings)
    assert bot.asked == []

    verbs = ["optin", "forgetme"] * 4
    for verb, channel in zip(verbs, [OTHER, HELP] * 4, strict=True):
        discord.say(f"!{verb}", BO, channel)
    discord.say("!threads")

    def repeat_and_ask(_):
        for message in list(discord.messages.values())[1:]:  # as if said during the catch-up
            discord.send("MESSAGE_CREATE", message | {"guild_id": GUILD})
        discord.say("optin", channel=f"9{ANA}")
        discord.restrict(HELP, overwrite(BOT, deny=HISTORY))
        discord.say("!forgetme")
        say_last(discord, rows)

    connect(repeat_and_ask, **settings)
    discord.restrict(HELP)
    connect(**settings)
    assert bot.asked == [*((BO, verb) for verb in verbs), (ANA, "optin"), (ANA, "forgetme")]


def test_a_thread_that_vanishes_during_a_catch_up_counts_as_empty(discord, connect, rows):
    thread = discord.thread(discord.say("starter"))
    discord.say("inside", channel=thread)
    discord.say("after")
    about = discord.channels[thread]

    def delete(path):
        """It is in every listing, so a second catch-up cannot hide a failed first one."""
        discord.channels[thread] = about
        if path == ["channels", thread, "messages"]:
            del discord.channels[thread]

    discord.before_get = delete
    connect()
    assert [row.text for row in rows()] == ["starter", "after"]


def test_deleting_an_old_thread_empties_the_replies_to_a_command_in_it(discord, connect, rows):
    discord.now -= timedelta(days=9)
    threads = [discord.thread(discord.say("starter")) for _ in range(2)]
    for thread in threads:
        reply = discord.say("a", channel=thread, reply_to=discord.say("!help", channel=thread))
        discord.say("b", channel=thread, reply_to=reply)
    discord.say("today", at=discord.now + timedelta(days=9))
    connect(lambda _: (discord.delete_thread(threads[0]), say_last(discord, rows)))
    assert [row.text for row in rows()][2:] == ["", "", "a", "b", "today", "last"]


def test_a_forward_has_its_text_and_is_neither_a_reply_nor_a_command(discord, connect, rows):
    reference = {"type": 1, "message_id": discord.say("x", channel=OTHER), "channel_id": OTHER}
    for kind, original in [
        (0, {"content": f"ask <@{BO}>", "mentions": [discord.users[BO]]}),
        (0, {"content": "", "attachments": [ATTACHMENT]}),
        (19, {"content": "!forgetme"}),
    ]:
        snapshots = [{"message": original}]
        discord.say("", type=kind, message_reference=reference, message_snapshots=snapshots)
    connect()
    assert [(row.text, row.reply_to) for row in rows()] == [
        ("ask @Bo", None),
        ("a.png", None),
        ("!forgetme", None),
    ]


def test_an_offer_goes_to_the_asker_alone(discord, connect):
    def act(connector):
        telling = connector.tell(SimpleNamespace(account=BO), ["asked before"])
        asyncio.run_coroutine_threadsafe(telling, connector._session.api.loop).result()

    connect(act)
    assert [(user, body["content"]) for user, body in discord.sent] == [
        (BO, "```\nasked before\n```")
    ]


def test_the_days_last_sessions_are_not_used(discord, connect):
    def lose_session(_):
        discord.sessions_left = 3
        discord.drop(lose_session=True)

    for act in (lose_session, None):
        with pytest.raises(ConnectionError, match="sessions for the day"):
            connect(act, until_lost=True)
    assert discord.calls["identify"] == 1


def test_check_names_each_fault_and_disturbs_nothing(discord, monkeypatch):
    def check(*channels):
        return asyncio.run(connector_for(discord, channels=channels).check())

    assert check(HELP, int(SECRET)) == "unbraid, in #help, #secret"
    discord.restrict(HELP, overwrite(BOT, deny=HISTORY))
    discord.restrict(SECRET, overwrite(BOT, deny=VIEW))
    faults = "#help .*Read Message History.*see channel 202.*see channel 404.*is a thread"
    with pytest.raises(RefusedError, match=faults):
        check(HELP, SECRET, "404", discord.thread())
    discord.has_intent = False
    with pytest.raises(RefusedError, match="Message Content intent"):
        check(OTHER)
    monkeypatch.setenv("DISCORD_TOKEN", "bad")
    with pytest.raises(RefusedError, match="refused the token in DISCORD_TOKEN"):
        check(OTHER)
    assert set(discord.calls) == {"GET"}


@given(st.lists(st.text("`a\n@😀", max_size=9).map(lambda text: text * 70), max_size=9))
def test_no_chat_can_leave_its_code_block_or_make_a_message_too_long(lines):
    blocks = as_blocks(lines)
    assert bool(blocks) == bool(lines)
    for block in blocks:
        assert "``" not in block[3:-3]
        assert len(block.encode("utf-16-le")) <= 4000


def test_the_bot_answers_in_private_and_shows_a_channel_only_to_its_readers(discord, run, rows):
    discord.now += timedelta(hours=5, minutes=55)
    secret = discord.say("the glaze recipe is @everyone ``` [a](b)", channel=SECRET)
    question = discord.say("how hot is a glaze firing?", BO)
    discord.say("noted", channel=SECRET, reply_to=secret)
    discord.say("very", reply_to=question)
    daemon = run(discord=discord.table(channels=[HELP, SECRET]), env=TOKEN)
    eventually(lambda: len(rows()) == 4 and all(row.stage != "received" for row in rows()))
    refusal = "only show you channels"

    assert "how hot" in discord.command("!threads", BO)
    assert "how hot" in discord.command("!thread", reply_to=question)
    assert "recipe" in discord.command(f"!threads <#{SECRET}>")
    assert "recipe" in discord.command("search #secret glaze", channel=None)
    assert refusal in discord.command("!threads #secret", BO)
    assert refusal in discord.command("threads", STRANGER, None)
    assert "recipe" not in discord.command("search glaze", BO, None)
    number = next(row.seq for row in rows() if row.id == secret)
    assert "recipe" in discord.command(f"thread {number}", channel=None)
    assert "recipe" not in discord.command(f"thread {number}", BO, None)
    discord.members[ANA]["roles"] = []
    assert refusal in discord.command("!threads #secret")
    for _, body in discord.sent:
        assert (body["allowed_mentions"], body["content"].count("```")) == ({"parse": []}, 2)

    assert "erased 1 message" in discord.command("!forgetme", BO)
    discord.members[BO]["nick"] = "Renamed"
    discord.say("still me", BO)
    discord.edit(question, "edited back")
    say_last(discord, rows)
    assert [row.text for row in rows() if row.channel == HELP] == ["", "very", "", "last"]
    daemon.stop()
    assert all(line.startswith("{") for line in daemon.log.read_text().splitlines())
    assert "glaze" not in daemon.log.read_text()


def export(discord, path):
    """Write the channel as DiscordChatExporter does."""
    records = []
    for message in discord.messages.values():
        user = message["author"]
        nickname = discord.members[user["id"]]["nick"] or user.get("global_name")
        author = {"id": user["id"], "name": user["username"], "nickname": nickname}
        fields = {key: message[key] for key in ("id", "timestamp", "content")}
        records.append(fields | {"type": "Default", "author": author})
    channel = {"id": HELP, "name": "help"}
    path.write_text(json.dumps({"guild": {"id": "1"}, "channel": channel, "messages": records}))
    return path


def test_a_labelled_log_gets_the_links_of_replay_across_a_kill_and_a_dropped_connection(
    discord, run, rows, tmp_path
):
    log = (ROOT / "examples/labelled/pottery.raw.txt").read_text()
    lines = re.findall(r"^\[(\d\d:\d\d)\] <(\S+)> (.*)", log, re.MULTILINE)
    users = {name: discord.add_user(name) for name in dict.fromkeys(line[1] for line in lines)}
    yesterday = (discord.now - timedelta(days=1)).date()

    def send(part):
        for time, name, text in part:
            discord.say(text, users[name], at=datetime.fromisoformat(f"{yesterday}T{time}Z"))

    daemon = run(discord=discord.table(), env=TOKEN)
    daemon.logged("caught up")
    send(lines[:8])
    eventually(rows)
    daemon.kill()
    send(lines[8:14])
    daemon = run(discord=discord.table(), env=TOKEN)
    daemon.logged("connected")
    send(lines[14:19])
    discord.drop()
    send(lines[19:])
    daemon.logged("resumed")
    # A message after a long silence makes the links before it final.
    discord.say("good morning", at=discord.now + timedelta(hours=3))
    eventually(lambda: [row.stage for row in rows()[: len(lines)]] == ["final"] * len(lines))

    replayed = unbraid("replay", export(discord, tmp_path / "help.json"), "--output", "jsonl")
    links = [json.loads(line) for line in replayed.stdout.splitlines()]
    keys = ("id", "speaker", "text", "parent", "thread")
    assert [[getattr(row, key) for key in keys] for row in rows()] == [
        [link[key] for key in keys] for link in links
    ]
    assert len(links) > 25
    assert sum(link["parent"] is not None for link in links) > 15


def test_an_export_and_the_live_channel_are_one_history(discord, connect, rows, database, tmp_path):
    page = (ROOT / "docs/how-to/discord.md").read_text()
    recipe = re.search(r"^unbraid (replay .*) --db", page, re.MULTILINE)[1]
    recipe = shlex.split(recipe.replace("123456789012345678", HELP))

    def import_export():
        unbraid(*recipe, "--db", database, cwd=export(discord, tmp_path / "help.json").parent)

    said = [discord.say(f"exported {n}", BO if n % 2 else ANA) for n in range(4)]
    import_export()
    said += [discord.say(f"after the export {n}") for n in range(4)]
    connect(lambda _: said.append(say_last(discord, rows)), backfill=2)
    import_export()
    assert [(row.origin, row.channel, row.id) for row in rows()] == [
        ("discord", HELP, each) for each in said
    ]
    assert {(row.speaker, row.account) for row in rows()} == {("Ana Lopez", ANA), ("Bo", BO)}
