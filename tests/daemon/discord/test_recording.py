"""What is stored from Discord, live and after downtime."""

from datetime import timedelta

import pytest

from tests.daemon.discord.conftest import ATTACHMENT, say_last
from tests.servers.discord import (
    ANA,
    BO,
    BOT,
    FORUM,
    GUILD,
    HELP,
    HISTORY,
    OTHER,
    STAFF,
    STRANGER,
    VIEW,
    overwrite,
)
from tests.servers.process import eventually
from unbraid.connectors.discord import history
from unbraid.storage.tables import gaps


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
